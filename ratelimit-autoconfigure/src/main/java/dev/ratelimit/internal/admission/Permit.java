package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.Answer;
import dev.ratelimit.internal.usage.Amounts;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** Leave to send one attempt. It holds slots until it is finished, which counts only once. */
public interface Permit {

    Cost cost();

    /** Whether this attempt or one just before went beyond a believed limit, so that a refusal is to be expected. */
    boolean probesLimit();

    /** When the latest attempt that the scope is known to have accepted was sent. */
    Moment lastAccepted();

    /** The client has the request, and will tell when it {@link #leaves}. */
    void waitsInClient();

    /**
     * The client puts the request on the wire. Without this, it counts as having left when it was let go.
     *
     * @param eventLoop the thread that does so, if other requests share it
     */
    void leaves(@Nullable Executor eventLoop);

    /** A successful response is the caller's, and its body is still open. */
    void opened(Answer answer);

    /** Before {@link #finish}: the stream has ended before its answer did. */
    void cutOff();

    /** Nobody reads the open body, so the connection is the client's own concern from now on. */
    void leaveConnection();

    /** Frees the slots of a call that was not sent after all, and returns its cost to the configured limits. */
    void giveBack();

    /** Adds to what the call's tenant and the application have used, in the periods that the attempt was sent in. */
    void charge(Amounts used);

    /**
     * Frees the slots.
     *
     * @param answer null if the caller left before one came
     * @param backoffSeconds until the call's next attempt, if there is one
     */
    void finish(@Nullable Answer answer, @Nullable Double backoffSeconds);

    /** Whether the scope's calls are refused at random, and not by a limit. */
    boolean sheds();
}
