package dev.ratelimit.call;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.admission.Permit;
import dev.ratelimit.admission.Request;
import dev.ratelimit.admission.ScopeSpec;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Usage;
import dev.ratelimit.learning.Answer;
import dev.ratelimit.learning.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a call holds of its tenant's caps. It is taken once, before any provider's permit, and covers all attempts. */
final class TenantPermit {

    private static final Diagnosis SUCCESS =
            new Diagnosis(Diagnosis.Kind.SUCCESS, Diagnosis.Reach.CALL, null, null, null, null, false);

    final ScopeSpec spec;
    private @Nullable Permit permit;
    private volatile @Nullable Usage usage;
    private @Nullable CallOutcome outcome;

    TenantPermit(ScopeSpec spec) {
        this.spec = spec;
    }

    synchronized boolean isHeld() {
        return permit != null;
    }

    Request.Target target() {
        return new Request.Target(spec, Moment.LONG_AGO, Moment.LONG_AGO, false, false);
    }

    void granted(Permit granted) {
        boolean late;
        synchronized (this) {
            permit = granted;
            late = outcome != null;
        }
        if (late) {
            granted.giveBack();
        }
    }

    void used(@Nullable Usage reported) {
        usage = reported;
    }

    /** A call that was never sent costs nothing, and one that failed no tokens. Without usage, the estimate stands. */
    void ended(CallOutcome last, Moment now) {
        Permit held;
        synchronized (this) {
            outcome = last;
            held = permit;
        }
        if (held != null && last.attempts() == 0) {
            held.giveBack();
        } else if (held != null) {
            Usage used = usage == null && last.result() == CallOutcome.Result.FAILED ? new Usage(0, 0, 0) : usage;
            held.finish(new Answer(SUCCESS, List.of(), false, Statement.NONE, null, null, now, used), null);
        }
    }
}
