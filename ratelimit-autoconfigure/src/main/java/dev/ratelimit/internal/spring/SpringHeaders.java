package dev.ratelimit.internal.spring;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.call.ControlHeaders;
import dev.ratelimit.internal.provider.HeaderView;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;

/** Spring's headers as the attempt loop reads them. */
public record SpringHeaders(HttpHeaders headers) implements HeaderView {

    @Override
    public @Nullable String first(String name) {
        return headers.getFirst(name);
    }

    @Override
    public void forEach(BiConsumer<String, String> action) {
        headers.forEach((name, values) -> {
            for (int i = 0; i < values.size(); i++) {
                action.accept(name, requireNonNullElse(values.get(i), ""));
            }
        });
    }

    public static boolean hasControl(HttpHeaders headers) {
        // Not headerNames(), which builds a set on every call.
        boolean[] found = {false};
        headers.forEach((name, values) -> found[0] |= ControlHeaders.isControl(name));
        return found[0];
    }

    /** A copy without the control headers. */
    public static HttpHeaders copy(HttpHeaders headers) {
        HttpHeaders copy = new HttpHeaders();
        headers.forEach((name, values) -> {
            if (!ControlHeaders.isControl(name)) {
                copy.put(name, new ArrayList<>(values));
            }
        });
        return copy;
    }

    public static void removeControl(HttpHeaders headers) {
        if (hasControl(headers)) {
            List.copyOf(headers.headerNames()).stream()
                    .filter(ControlHeaders::isControl)
                    .forEach(headers::remove);
        }
    }

    @Override
    public String toString() {
        return "SpringHeaders";
    }
}
