package dev.ratelimit.internal.spring;

import dev.ratelimit.internal.call.WebRequest;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;

/** Marks a reactive server's request in the Reactor context. */
@Order(Ordered.HIGHEST_PRECEDENCE)
public final class WebRequestFilter implements WebFilter {

    @Override
    public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
        WebRequest served = new WebRequest();
        return chain.filter(exchange)
                .contextWrite(context -> context.put(WebRequest.class, served))
                .doFinally(signal -> served.answered());
    }
}
