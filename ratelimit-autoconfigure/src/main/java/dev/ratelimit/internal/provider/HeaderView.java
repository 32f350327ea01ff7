package dev.ratelimit.internal.provider;

import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Any client's headers, read-only. Names are case-insensitive. */
public interface HeaderView {

    HeaderView NONE = of(Map.of());

    @Nullable
    String first(String name);

    /** Visits every value of every header. */
    void forEach(BiConsumer<String, String> action);

    static HeaderView of(Map<String, List<String>> headers) {
        return new HeaderView() {
            @Override
            public @Nullable String first(String name) {
                for (var header : headers.entrySet()) {
                    if (name.equalsIgnoreCase(header.getKey())
                            && !header.getValue().isEmpty()) {
                        return header.getValue().get(0);
                    }
                }
                return null;
            }

            @Override
            public void forEach(BiConsumer<String, String> action) {
                headers.forEach((name, values) -> values.forEach(value -> action.accept(name, value)));
            }
        };
    }

    static HeaderView ofSingle(Map<String, String> headers) {
        return of(headers.entrySet().stream()
                .collect(Collectors.toMap(Map.Entry::getKey, header -> List.of(header.getValue()))));
    }
}
