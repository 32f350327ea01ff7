package dev.ratelimit.restclient;

import dev.ratelimit.call.Endpoints;
import java.io.IOException;
import java.net.URISyntaxException;
import org.apache.hc.client5.http.impl.DefaultHttpRequestRetryStrategy;
import org.apache.hc.client5.http.protocol.HttpClientContext;
import org.apache.hc.core5.http.HttpRequest;
import org.apache.hc.core5.http.HttpResponse;
import org.apache.hc.core5.http.protocol.HttpContext;
import org.jspecify.annotations.Nullable;

/** Apache HttpClient's own retries, for every host but those whose retries the starter owns. */
public final class ApacheRetries extends DefaultHttpRequestRetryStrategy {

    private final Endpoints endpoints;

    public ApacheRetries(Endpoints endpoints) {
        this.endpoints = endpoints;
    }

    @Override
    public boolean retryRequest(HttpRequest request, IOException failure, int count, HttpContext context) {
        return !covered(request) && super.retryRequest(request, failure, count, context);
    }

    @Override
    public boolean retryRequest(HttpResponse response, int count, HttpContext context) {
        return super.retryRequest(response, count, context)
                && !covered(HttpClientContext.cast(context).getRequest());
    }

    private boolean covered(@Nullable HttpRequest request) {
        try {
            return request != null && endpoints.find(request.getUri()) != null;
        } catch (URISyntaxException notOurs) {
            return false;
        }
    }
}
