package dev.ratelimit.internal.retry;

import dev.ratelimit.Diagnosis;
import java.util.List;

/** Where a call goes after a failed attempt. {@link #after} is the one place that lets the starter send a request again. */
public enum Next {
    STOP,
    /** It may go to the same destination again, after a backoff. */
    AGAIN,
    /** This destination is of no more use to it, but another may be. */
    ELSEWHERE,
    /** This member of its pool is of no use. Each member is passed over only once, so that costs the call no attempt. */
    OTHER_MEMBER;

    /** {@code earlier} are the call's setbacks before the last. */
    public static Next after(Setback last, List<Setback> earlier, Safety safety) {
        Next useful = useful(last);
        return safety.allowsAnother(last, earlier) ? useful : STOP;
    }

    private static Next useful(Setback last) {
        Setback.Place place = last.place();
        if (last.kind() == Diagnosis.Kind.UNKNOWN_OUTCOME && last.client().retries()) {
            return STOP;
        }
        if (last.kind().isOutage()
                || last.kind().isRate()
                || last.kind() == Diagnosis.Kind.CONCURRENCY
                || last.refillsSoon()
                || last.waitsForReturn()) {
            return AGAIN;
        }

        if (place.hasOtherMember() && (last.isSpent() || place.keyRejected())) {
            return OTHER_MEMBER;
        }
        // An alternative that turns a request down must not cost the call its own provider.
        return last.isSpent() || (place.alternative() && last.answer().status() != null) ? ELSEWHERE : STOP;
    }
}
