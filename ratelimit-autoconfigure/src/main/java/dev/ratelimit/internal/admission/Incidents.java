package dev.ratelimit.internal.admission;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.Refusal;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.usage.Tenant;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * One line in the log for each change that an operator would act on, with its cause and its remedy. It is used under
 * admission's lock, and the lines are written once that is free.
 */
final class Incidents {

    private static final Logger LOG = LoggerFactory.getLogger("dev.ratelimit.incidents");
    private static final int LINES_PER_MINUTE = 20;

    /** A trouble that has no end of its own is mentioned again after this long. */
    private static final double REPEAT_SECONDS = 900;

    private static final int REMEMBERED = 1000;

    private final Consumer<Runnable> afterwards;
    private final SequencedMap<String, Moment> mentioned = new LinkedHashMap<>();
    private Moment minuteEnds = Moment.LONG_AGO;
    private int lines;

    Incidents(Consumer<Runnable> afterwards) {
        this.afterwards = afterwards;
    }

    void longWait(ScopeState scope, int seconds, int waiting, WaitCause cause, Moment now) {
        if (cause != WaitCause.TENANT_LIMIT) {
            write(
                    Level.INFO,
                    "Calls to %s have been waiting for %d s; %d wait now, cause %s"
                            .formatted(scope.spec().scope(), seconds, waiting, cause),
                    now);
        }
    }

    void refused(Scope scope, List<Tenant> capped, Refusal refusal, Moment now) {

        switch (refusal.reason()) {
            case QUEUE_FULL ->
                once(
                        "full",
                        () ->
                                "Calls are refused because the queue or the number of scopes is at its bound. Submit less at once, or give the application more heap",
                        now);
            case TENANT_LIMIT ->
                once(
                        capped.getFirst().digest(),
                        () -> "Tenant " + capped.getFirst().digest() + " has spent a cap, and its calls are refused"
                                + until(refusal.retryAt()) + ". To allow more, raise its cap",
                        now);
            case QUOTA -> {
                if (!capped.isEmpty() && capped.getLast().name().isEmpty()) {
                    once(
                            "application",
                            () -> "Calls are refused" + until(refusal.retryAt())
                                    + ": a cap under ratelimit.limits, or the provider's quota, is spent",
                            now);
                }
            }
            case NO_PROGRESS, DEADLINE -> spent(scope, refusal.retryAt(), now);
            default -> {}
        }
    }

    void spent(Scope scope, @Nullable Instant back, Moment now) {
        once(
                scope.toString(),
                () -> "Calls to " + scope + " wait or are refused: there is no room for them" + until(back)
                        + ". /actuator/ratelimits shows which limit is spent; raise it, or add a fallback",
                now);
    }

    private static String until(@Nullable Instant back) {
        return back == null ? "" : " until " + back.truncatedTo(ChronoUnit.SECONDS);
    }

    /** A scope's hold may have changed. */
    void held(Scope scope, @Nullable Hold before, @Nullable Hold after, Moment now) {
        String was = trouble(before);
        String is = trouble(after);
        if (is != null && !is.equals(was)) {
            write(Level.WARN, "Calls to " + scope + is, now);
        } else if (is == null && was != null) {
            write(Level.INFO, "Calls to " + scope + " get through again", now);
        }
    }

    private static @Nullable String trouble(@Nullable Hold hold) {
        if (hold == null) {
            return null;
        }
        if (hold.isBlock()) {
            return hold.why() == Hold.Why.BILLING
                    ? " are blocked: the account has no credit, or a pool's key is rejected. Top it up or replace the key; no restart is needed"
                    : " are blocked: a long quota is spent. Wait until it is back, raise it, or add a fallback";
        }
        return hold.until().since(hold.since()) > Hold.LONG_SECONDS
                ? " wait: the provider refuses all of them. Check its status and your quota, or add a fallback"
                : null;
    }

    void breaker(String subject, boolean open, Moment now) {
        write(
                open ? Level.WARN : Level.INFO,
                "Calls to " + subject
                        + (open
                                ? " wait: most of them fail, so the breaker is open. It is probed every few seconds; check the provider's status, or add a fallback"
                                : " get through again, and the breaker is closed"),
                now);
    }

    void passedOver(ScopeSpec spec, Diagnosis answer, Moment now) {
        once(
                "passed over " + spec.scope(),
                () ->
                        "Calls to %s at %s fail (%s, status %s, code %s), so its pool or fallback passes it over, and tries it now and then. Check its key, model and base URL"
                                .formatted(
                                        spec.scope(),
                                        spec.baseUrl(),
                                        answer.kind() == Diagnosis.Kind.SUCCESS ? "cut off" : answer.kind(),
                                        answer.status(),
                                        answer.code()),
                now);
    }

    private void once(String subject, Supplier<String> text, Moment now) {
        if (now.since(mentioned.getOrDefault(subject, Moment.LONG_AGO)) > REPEAT_SECONDS) {
            mentioned.putLast(subject, now);
            if (mentioned.size() > REMEMBERED) {
                mentioned.pollFirstEntry();
            }
            write(Level.WARN, text.get(), now);
        }
    }

    private void write(Level level, String text, Moment now) {
        if (!minuteEnds.isAfter(now)) {
            minuteEnds = now.plus(60);
            lines = 0;
        }
        if (lines < LINES_PER_MINUTE) {
            afterwards.accept(() -> LOG.atLevel(level).log(text));
        } else if (lines == LINES_PER_MINUTE) {
            afterwards.accept(() ->
                    LOG.warn("Further incidents of this minute are not logged; /actuator/ratelimits shows them all"));
        }
        lines = Math.min(lines, LINES_PER_MINUTE) + 1;
    }
}
