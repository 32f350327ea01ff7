package dev.ratelimit.internal.observation;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.BeanWrapperImpl;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import org.springframework.web.util.UriComponentsBuilder;
import reactor.core.publisher.Mono;

/**
 * Gives the page Spring Security's CSRF token, as a form would get it, so that its buttons work. Security is optional, so
 * the token is known by its names. Under WebFlux an endpoint cannot see it, so this filter passes it on as a parameter.
 */
public final class CsrfTokens implements WebFilter {
    private static final String REACTIVE = "org.springframework.security.web.server.csrf.CsrfToken";
    private final String overviewPath;

    public CsrfTokens(String endpointPath) {
        this.overviewPath = "/" + endpointPath + "/" + LivePage.OVERVIEW;
    }

    @Override
    public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
        if (!(exchange.getAttribute(REACTIVE) instanceof Mono<?> token)
                || !exchange.getRequest().getPath().value().endsWith(overviewPath)) {
            return chain.filter(exchange);
        }
        return token.map(found -> UriComponentsBuilder.fromUri(
                                exchange.getRequest().getURI())
                        .replaceQueryParam("csrf", URLEncoder.encode(header(found), UTF_8))
                        .build(true)
                        .toUri())
                .map(uri ->
                        exchange.mutate().request(request -> request.uri(uri)).build())
                .defaultIfEmpty(exchange)
                .flatMap(chain::filter);
    }

    /** Null outside a servlet request, or without Security. */
    static @Nullable String ofServletRequest() {
        RequestAttributes request = RequestContextHolder.getRequestAttributes();
        Object token = request == null ? null : request.getAttribute("_csrf", RequestAttributes.SCOPE_REQUEST);
        return token == null ? null : header(token);
    }

    /** As {@code name:value}. */
    private static String header(Object token) {
        BeanWrapper properties = new BeanWrapperImpl(token);
        return properties.getPropertyValue("headerName") + ":" + properties.getPropertyValue("token");
    }
}
