package dev.ratelimit.internal.budget;

import dev.ratelimit.Scope;
import java.time.Duration;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * An operator's pause of the scopes that match, now or later. One that ends as it starts is a resume. Null matches anything.
 *
 * @param at milliseconds since the epoch, as is {@code until}
 */
public record PauseRule(
        @Nullable String provider,
        @Nullable String account,
        @Nullable String model,
        long at,
        long until) implements Predicate<Scope> {

    /** No pause is longer, so no rule matters for longer. */
    public static final Duration LONGEST = Duration.ofDays(1);

    /** The rules that are kept. Past that, the oldest no longer reaches new scopes. */
    public static final int MOST = 1000;

    @Override
    public boolean test(Scope scope) {
        return (provider == null || provider.equals(scope.provider()))
                && (account == null || account.equals(scope.account()))
                && (model == null || model.equals(scope.model()));
    }

    /** Whether this came later, and reaches all that the other does. */
    public boolean replaces(PauseRule other) {
        return at > other.at
                && (provider == null || provider.equals(other.provider))
                && (account == null || account.equals(other.account))
                && (model == null || model.equals(other.model));
    }
}
