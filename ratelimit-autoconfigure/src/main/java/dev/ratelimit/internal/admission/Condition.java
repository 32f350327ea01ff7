package dev.ratelimit.internal.admission;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.budget.Moment;

/**
 * The little that tells how a scope is doing. It is cheap enough to be asked of all scopes.
 *
 * @param stopped by no credit, a spent long limit, minutes of refusals or an open breaker
 * @param failing whether its latest requests have failed
 * @param usualSeconds to the first byte; not a number if no call has succeeded
 * @param idleSeconds since a request last left or ended
 */
public record Condition(
        Scope scope,
        int waiting,
        int running,
        boolean paused,
        boolean stopped,
        boolean failing,
        double silentSeconds,
        double usualSeconds,
        double idleSeconds) {

    static Condition of(ScopeState scope, Moment now) {
        Health health = scope.health();
        return new Condition(
                scope.spec().scope(),
                scope.asleep()
                        + scope.allLines().mapToInt(line -> line.calls().size()).sum(),
                scope.budget().running(),
                scope.budget().pause().byOperatorUntil().isAfter(now) && !scope.isReleased(),
                scope.isInOutage() || scope.blockedBy(now) != null,
                health.failure() != null,
                health.silence(now),
                health.usualSeconds(),
                now.since(health.activeAt()));
    }
}
