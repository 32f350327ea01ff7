package dev.ratelimit.internal.restclient;

import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.spring.Redirects;
import java.net.URISyntaxException;
import org.apache.hc.client5.http.impl.DefaultHttpRequestRetryStrategy;
import org.apache.hc.client5.http.protocol.HttpClientContext;
import org.apache.hc.core5.http.HttpRequest;
import org.apache.hc.core5.http.HttpResponse;
import org.apache.hc.core5.http.protocol.HttpContext;
import org.jspecify.annotations.Nullable;

/** Apache HttpClient's own retries, less those after a provider's 429 or 503, which the starter makes. */
public final class ApacheRetries extends DefaultHttpRequestRetryStrategy {

    private final Engine engine;

    public ApacheRetries(Engine engine) {
        this.engine = engine;
    }

    /** Apache asks this of every response, also of those that it then follows as redirects. */
    @Override
    public boolean retryRequest(HttpResponse response, int count, HttpContext context) {
        HttpRequest request = HttpClientContext.cast(context).getRequest();
        if (context.getAttribute(Redirects.AFTER_POST) != null && response.getCode() >= 400) {
            response.setHeader(Redirects.AFTER_POST, "true");
        } else if (response.getCode() >= 301
                && response.getCode() <= 303
                && covered(request)
                && request.getMethod().equals("POST")) {
            context.setAttribute(Redirects.AFTER_POST, true);
        }
        return super.retryRequest(response, count, context)
                && (context.getAttribute(Redirects.AFTER_POST) != null || !covered(request));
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
