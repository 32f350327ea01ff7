package dev.ratelimit.internal.observation;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.admission.ScopeView;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * A scope's state in plain words.
 *
 * @param remedy what an operator can do; empty if nothing is wrong
 */
record ScopeStatus(
        Level level,
        String sentence,
        String remedy,
        @Nullable Instant since,
        @Nullable Instant until) {

    /** The worst first. */
    enum Level {
        STOPPED,
        HELD,
        WAITING,
        FINE
    }

    static ScopeStatus of(ScopeView scope, boolean observed) {
        ScopeView.PauseView pause = scope.pause();
        ScopeView.QueueView queue = scope.queue();
        int calls = queue.inLine() + queue.backingOff();
        String waiting =
                calls == 0 ? "" : calls == 1 ? " 1 call waits." : String.format(Locale.ROOT, " %,d calls wait.", calls);
        if (observed && calls == 0) {
            return new ScopeStatus(
                    pause == null ? Level.FINE : Level.HELD,
                    pause == null
                            ? "Only observed: calls go as they would without the starter."
                            : "Only observed, and the provider refuses its calls.",
                    "",
                    null,
                    null);
        }
        if (pause != null) {
            return held(pause, scope.blocked(), waiting);
        }
        if (!scope.breaker().equals("CLOSED") && !scope.breaker().equals("DISABLED")) {
            return new ScopeStatus(
                    Level.STOPPED,
                    "Most calls fail, so only one goes every few seconds, to see whether the provider is back."
                            + waiting,
                    "Check the provider's status, or add a fallback. Calls go on by themselves.",
                    scope.lastProgress(),
                    null);
        }
        if (scope.blocked()) {
            return new ScopeStatus(
                    Level.STOPPED,
                    "A long limit is spent." + waiting,
                    "Wait until it is back, raise it, or add a fallback.",
                    scope.lastProgress(),
                    scope.blockedUntil());
        }
        int running = scope.slots().get(0).running();
        return calls == 0
                ? new ScopeStatus(
                        Level.FINE,
                        running == 0 ? "Idle." : "Calls go at once; " + running + " running.",
                        "",
                        null,
                        null)
                : waiting(requireNonNullElse(queue.cause(), WaitCause.LOCAL_BACKOFF), waiting, queue.since());
    }

    private static ScopeStatus held(ScopeView.PauseView pause, boolean blocked, String waiting) {
        List<String> words = switch (pause.reason()) {
            case OPERATOR -> List.of("An operator has paused it.", "Resume it, or let the pause run out.");
            case BILLING ->
                List.of(
                        "The account has no credit, or its key is rejected.",
                        "Top it up or replace the key. No restart is needed.");
            case QUOTA -> List.of("A long quota is spent.", "Wait until it is back, raise it, or add a fallback.");
            case HINT, LONG_HINT ->
                List.of(
                        "The provider refuses calls, and has said when to come back.",
                        "If it lasts, look for another client on this key.");
            case BACKOFF ->
                List.of(
                        "The provider refuses every call, without saying for how long.",
                        "It is probed every few seconds. If it lasts, check your quota.");
        };
        return new ScopeStatus(
                blocked ? Level.STOPPED : Level.HELD,
                words.get(0) + waiting,
                words.get(1),
                pause.since(),
                pause.until());
    }

    private static ScopeStatus waiting(WaitCause cause, String waiting, @Nullable Instant since) {
        String raise = "Nothing is lost. To finish sooner, raise the limit or add a key to a pool.";
        List<String> words = switch (cause) {
            case REQUEST_BUDGET -> List.of("Sending as fast as the request limit allows.", raise);
            case TOKEN_BUDGET -> List.of("Sending as fast as the token limit allows.", raise);
            case CONCURRENCY ->
                List.of(
                        "As many calls run as may.",
                        "Raise the cap on running calls, or the client's connection pool.");
            case RAMP ->
                List.of(
                        "The pace is being raised step by step, since the limit is not known yet.",
                        "This passes in seconds.");
            case TENANT_LIMIT -> List.of("Tenants are at their caps.", "Raise a cap under ratelimit.tenants.");
            case STORE -> List.of("Redis is being asked.", "If it lasts, check Redis's latency.");
            default ->
                List.of("Calls were refused or failed, and will be sent again.", "The recent attempts show why.");
        };
        return new ScopeStatus(Level.WAITING, words.get(0) + waiting, words.get(1), since, null);
    }
}
