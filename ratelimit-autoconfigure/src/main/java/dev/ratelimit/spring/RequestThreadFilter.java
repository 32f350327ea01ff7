package dev.ratelimit.spring;

import dev.ratelimit.call.RequestThreads;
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
        try (RequestThreads.Serving unused = threads.serve()) {
            chain.doFilter(request, response);
        }
    }
}
