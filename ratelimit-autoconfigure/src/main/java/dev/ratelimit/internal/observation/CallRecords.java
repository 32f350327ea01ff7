package dev.ratelimit.internal.observation;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Refusal;
import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.Moment;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** What has happened to calls: to all of them, and to those of a bounded number of scopes. */
final class CallRecords {
    private static final int MOST_SCOPES = 2000;

    /** Endings that the caller or a tenant's plan has asked for. */
    private static final Set<Refusal.Reason> MEANT =
            EnumSet.of(Refusal.Reason.CANCELLED, Refusal.Reason.SUPERSEDED, Refusal.Reason.TENANT_LIMIT);

    private final Ticker ticker;
    private final Map<Scope, ScopeRecord> byScope = new ConcurrentHashMap<>();

    /** Scopes that admission has forgotten. Their records stay until the room is needed. */
    private final Set<Scope> idle = ConcurrentHashMap.newKeySet();

    private final LastMinute lost = new LastMinute();

    CallRecords(Ticker ticker) {
        this.ticker = ticker;
    }

    /** Past the bound, one that nobody reads. */
    ScopeRecord of(Scope scope) {
        ScopeRecord known = byScope.get(scope);
        if (known == null && byScope.size() >= MOST_SCOPES) {
            idle.stream().findAny().filter(idle::remove).ifPresent(byScope::remove);
        }
        return known != null
                ? known
                : byScope.size() < MOST_SCOPES
                        ? byScope.computeIfAbsent(scope, key -> new ScopeRecord())
                        : new ScopeRecord();
    }

    @Nullable
    ScopeRecord find(Scope scope) {
        return byScope.get(scope);
    }

    Map<Scope, ScopeRecord> all() {
        return Collections.unmodifiableMap(byScope);
    }

    void started(Scope scope) {
        idle.remove(scope);
        of(scope).started(ticker.moment());
    }

    void evicted(Scope scope) {
        if (byScope.containsKey(scope)) {
            idle.add(scope);
        }
    }

    static boolean isLost(CallOutcome outcome) {
        return outcome.result() != CallOutcome.Result.SUCCEEDED
                && outcome.result() != CallOutcome.Result.CANCELLED
                && (outcome.refusal() == null
                        || !MEANT.contains(outcome.refusal().reason()));
    }

    void ended(CallOutcome outcome) {
        if (isLost(outcome)) {
            of(outcome.scope()).ended(cause(outcome), ticker.moment());
            lostLastMinute(1);
        } else if (outcome.result() == CallOutcome.Result.SUCCEEDED) {
            of(outcome.scope()).ended(null, Moment.LONG_AGO);
        }
    }

    private static String cause(CallOutcome outcome) {
        return outcome.refusal() != null
                ? "a refusal (" + ScopeMeters.tag(outcome.refusal().reason()).replace('_', ' ') + ")"
                : outcome.result() == CallOutcome.Result.INTERRUPTED_AFTER_OUTPUT
                        ? "a stream that was cut off"
                        : outcome.diagnosis() == null ? "an error" : words(outcome.diagnosis());
    }

    static String words(Diagnosis answer) {
        return Objects.equals(answer.status(), 200)
                ? "an answer that broke off"
                : answer.status() != null
                        ? "status " + answer.status() + (answer.code() == null ? "" : " (" + answer.code() + ")")
                        : answer.kind() == Diagnosis.Kind.UNREACHABLE
                                ? "a failure to connect"
                                : "a timeout or a broken connection";
    }

    long lostLastMinute() {
        return lostLastMinute(0);
    }

    private synchronized long lostLastMinute(int more) {
        return lost.add(more, ticker.moment());
    }
}
