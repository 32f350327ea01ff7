package dev.ratelimit.internal.retry;

import dev.ratelimit.Diagnosis;
import java.util.List;

/** How much harm it can do to carry a request out twice. This table stands above every retry policy, pool and fallback. */
public enum Safety {
    /** Its provider is only observed, so everything is left to the client. */
    OBSERVED,
    /** A generation that acts at the provider or beyond. It is sent again only if it provably did not run. */
    EFFECTS,
    /** A route that we do not know. We repeat refusals, and leave other failures to the client's own policy. */
    UNKNOWN,
    /** A second run costs money and nothing else, so a server error is worth another try. */
    GENERATION,
    /** Idempotent, or opted in by the user. */
    REPEATABLE;

    /** Whether the starter may send the request again, to any destination. */
    boolean allowsAnother(Setback last, List<Setback> earlier) {
        if (!last.client().replayable() || (last.delivery() == Delivery.CARRIED_OUT && this != REPEATABLE)) {
            return false;
        }
        Diagnosis.Kind kind = last.kind();
        return switch (this) {
            case OBSERVED -> false;
            case EFFECTS -> last.didNotRun();
            // An overload is a refusal, whatever its status.
            case UNKNOWN ->
                last.didNotRun()
                        || kind == Diagnosis.Kind.CAPACITY
                        || !(kind.isOutage() || kind == Diagnosis.Kind.PERMANENT);
            case GENERATION -> kind != Diagnosis.Kind.UNKNOWN_OUTCOME || mayRunAgain(last, earlier);
            case REPEATABLE -> true;
        };
    }

    /** Each run may be billed. One after a broken connection is allowed, since most often the first never ran. */
    private static boolean mayRunAgain(Setback last, List<Setback> earlier) {
        long repeats = earlier.stream()
                .filter(each -> each.kind() == Diagnosis.Kind.UNKNOWN_OUTCOME)
                .count();
        return repeats < Math.max(last.broke() ? 1 : 0, last.client().replacedRetries());
    }

    /** Whether the client's own retries stay in force once the starter has stopped, as they would without it. */
    public boolean leavesToClient(Setback last) {
        if (this == OBSERVED || this == EFFECTS) {
            return this == OBSERVED || (last.kind() == Diagnosis.Kind.PERMANENT && last.didNotRun());
        }
        return last.delivery() == Delivery.CARRIED_OUT
                || switch (last.kind()) {
                    case PERMANENT, UNKNOWN_OUTCOME -> true;
                    case TRANSIENT, UNREACHABLE -> this == UNKNOWN && !last.didNotRun();
                    default -> false;
                };
    }
}
