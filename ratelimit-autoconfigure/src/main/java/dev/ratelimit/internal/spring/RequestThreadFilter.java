package dev.ratelimit.internal.spring;

import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.call.RequestThreads;
import dev.ratelimit.internal.call.WebRequest;
import jakarta.servlet.AsyncEvent;
import jakarta.servlet.AsyncListener;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import java.io.IOException;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;

/** Marks a servlet container's thread for as long as it serves a request. */
@Order(Ordered.HIGHEST_PRECEDENCE)
public final class RequestThreadFilter implements Filter {

    private final RequestThreads threads;

    public RequestThreadFilter(RequestThreads threads) {
        this.threads = threads;
    }

    @Override
    public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        WebRequest served = new WebRequest();
        try (RequestThreads.Serving _ = threads.serve();
                CallContext.Scope _ = CallContext.current().with(served).open()) {
            chain.doFilter(request, response);
        } finally {
            endWith(request, served);
        }
    }

    private static void endWith(ServletRequest request, WebRequest served) {
        try {
            if (request.isAsyncStarted()) {
                request.getAsyncContext().addListener(new Completion(served));
                return;
            }
        } catch (IllegalStateException completedMeanwhile) {
            // It has been answered, as one that was never asynchronous has.
        }
        served.answered();
    }

    private record Completion(WebRequest served) implements AsyncListener {

        @Override
        public void onComplete(AsyncEvent event) {
            served.answered();
        }

        @Override
        public void onStartAsync(AsyncEvent event) {
            event.getAsyncContext().addListener(this);
        }

        @Override
        public void onTimeout(AsyncEvent event) {}

        @Override
        public void onError(AsyncEvent event) {}
    }
}
