package dev.ratelimit.internal.observation;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.admission.Condition;
import dev.ratelimit.internal.admission.ScopeView;
import java.time.Instant;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A scope's state in plain words.
 *
 * @param old whether that is how its last calls ended, some time ago
 * @param remedy what an operator can do; empty if nothing is wrong
 */
record ScopeStatus(
        State state,
        boolean old,
        String sentence,
        String remedy,
        @Nullable Instant until) {

    private record Words(String what, String remedy) {}

    static ScopeStatus of(States.Judged judged, ScopeView scope, @Nullable ScopeRecord calls, boolean observed) {
        Condition condition = judged.condition();
        Words words = words(judged, scope);
        String sentence = Stream.of(
                        judged.old() ? "When it was last called:" : "",
                        words.what,
                        calls != null && calls.hasLatelyLost() ? calls.latestLosses() : "",
                        waiting(condition.waiting()),
                        !observed
                                ? ""
                                : scope.wouldWaitFor() == null
                                        ? "It is only observed."
                                        : "It is only observed. Its latest call would have waited for "
                                                + scope.wouldWaitFor() + ".")
                .filter(part -> !part.isEmpty())
                .collect(Collectors.joining(" "));
        return new ScopeStatus(
                judged.state(),
                judged.old(),
                sentence,
                judged.old() ? "The next call shows whether that still holds." : words.remedy,
                scope.pause() != null ? scope.pause().until() : scope.blockedUntil());
    }

    /** What is wrong, without the figures that change while it lasts. */
    static String cause(States.Judged judged, ScopeView scope, @Nullable ScopeRecord calls) {
        String what = judged.state() == State.HANGING ? "It answered nothing." : words(judged, scope).what;
        return what.isEmpty() && calls != null ? calls.latestLosses() : what;
    }

    private static Words words(States.Judged judged, ScopeView scope) {
        Condition condition = judged.condition();
        return switch (judged.state()) {
            case PAUSED -> new Words("An operator has paused it.", "Resume it, or let the pause run out.");
            case HANGING ->
                new Words(
                        "It has answered nothing for " + Math.round(condition.silentSeconds()) + " s.",
                        "Check the provider's status and your client's timeout. A pool would pass it over.");
            case FAILING -> failing(scope);
            case WAITING ->
                new Words(
                        "Calls wait for " + scope.waitsFor() + ".",
                        remedy(scope.queue().cause()));
            case FINE ->
                new Words(condition.running() == 0 ? "No call is running." : condition.running() + " running.", "");
        };
    }

    private static Words failing(ScopeView scope) {
        if (scope.blocked()) {
            return switch (scope.pause() == null
                    ? ScopeView.Reason.QUOTA
                    : scope.pause().reason()) {
                case BILLING -> new Words("The account has no credit.", "Top it up. No restart is needed.");
                case QUOTA, OPERATOR ->
                    new Words("A long quota is spent.", "Wait until it is back, raise it, or add a fallback.");
                case BACKOFF, HINT, LONG_HINT ->
                    new Words(
                            "The provider has refused every call for minutes.",
                            "Check your quota, and look for another client on this key.");
            };
        }
        Diagnosis failure = scope.failure();
        if (failure == null) {
            return new Words(
                    scope.queue().cause() == WaitCause.OPEN_BREAKER ? "Its breaker is open." : "",
                    "Its recent attempts show what the provider has said.");
        }
        return new Words(
                "Its latest requests have ended with " + CallRecords.words(failure) + ".",
                failure.kind().isOutage()
                        ? "Check the provider's status, or add a fallback."
                        : "Check its key, its credit and the model's name. ");
    }

    private static String remedy(@Nullable WaitCause cause) {
        return switch (cause) {
            case REQUEST_BUDGET, TOKEN_BUDGET -> "To finish sooner, raise the limit or add a key to a pool.";
            case CONCURRENCY -> "Raise the cap on running calls, or the client's connection pool.";
            case TENANT_LIMIT -> "The list of tenants shows whose.";
            case STORE -> "If it lasts, check Redis's latency.";
            case null, default -> "";
        };
    }

    static String name(Scope scope) {
        return (scope.model().equals(Scope.NONE) ? "calls with no model" : scope.model()) + " at " + scope.provider();
    }

    static String calls(long count) {
        return String.format(Locale.ROOT, count == 1 ? "%,d call" : "%,d calls", count);
    }

    static String waiting(long count) {
        return count == 0 ? "" : calls(count) + (count == 1 ? " waits." : " wait.");
    }
}
