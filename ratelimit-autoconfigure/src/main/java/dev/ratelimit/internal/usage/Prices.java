package dev.ratelimit.internal.usage;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The user's price list, by the start of a model's name. */
public final class Prices {
    private final List<Map.Entry<String, Price>> longestFirst;
    private final Price highest;

    public Prices(Map<String, Price> byPrefix) {
        longestFirst = byPrefix.entrySet().stream()
                .sorted(Comparator.comparingInt(entry -> -entry.getKey().length()))
                .toList();
        highest = byPrefix.values().stream()
                .reduce(
                        Price.UNKNOWN,
                        (one, other) -> new Price(
                                one.input().max(other.input()),
                                one.cached().max(other.cached()),
                                one.output().max(other.output()),
                                false));
    }

    /** A model with no price counts at the highest, so that it is no way round a cap. */
    public Price of(@Nullable String model) {
        for (Map.Entry<String, Price> entry : longestFirst) {
            if (model != null && model.startsWith(entry.getKey())) {
                return entry.getValue();
            }
        }
        return highest;
    }

    public boolean isEmpty() {
        return longestFirst.isEmpty();
    }
}
