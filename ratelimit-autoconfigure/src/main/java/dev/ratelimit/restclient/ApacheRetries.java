package dev.ratelimit.restclient;

import dev.ratelimit.call.Endpoint;
import dev.ratelimit.call.Engine;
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

    private final Engine engine;

    public ApacheRetries(Engine engine) {
        this.engine = engine;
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
            Endpoint endpoint = request == null ? null : engine.endpoints().find(request.getUri());
            return endpoint != null && !engine.observes(endpoint);
        } catch (URISyntaxException notOurs) {
            return false;
        }
    }
}
