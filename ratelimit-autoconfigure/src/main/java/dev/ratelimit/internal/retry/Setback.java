package dev.ratelimit.internal.retry;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.Scope;

/**
 * A failed attempt, with all that bears on whether its call is sent again.
 *
 * @param refillsSoon whether a spent long quota has room again within a minute
 * @param waitsForReturn whether the call waits until a spent quota or credit is back
 * @param backInSeconds when that is; 0 if it is not known
 * @param broke whether the connection broke. After a timeout, the provider may still be at work on the request
 */
public record Setback(
        Diagnosis answer,
        Delivery delivery,
        boolean refillsSoon,
        boolean waitsForReturn,
        double backInSeconds,
        boolean broke,
        Client client,
        Place place) {

    /**
     * What the client can do about it.
     *
     * @param replayable whether it can produce the body again
     * @param retries whether a retry policy of its own will hear of this failure
     * @param replacedRetries the retries of a policy that the starter has switched off, and so makes in its place
     */
    public record Client(boolean replayable, boolean retries, int replacedRetries) {}

    /**
     * Where it happened.
     *
     * @param alternative whether that is not where the caller sent the call
     * @param hasOtherMember whether its pool has another member left for the call
     * @param keyRejected whether the answer may be about the key or the model, and not the request
     */
    public record Place(Scope scope, boolean alternative, boolean hasOtherMember, boolean keyRejected) {}

    public Diagnosis.Kind kind() {
        return answer.kind();
    }

    /** Whether the account has no credit or quota left, so that waiting does not help. */
    public boolean isSpent() {
        return kind() == Diagnosis.Kind.BILLING || (kind() == Diagnosis.Kind.LONG_QUOTA && !refillsSoon);
    }

    /** Whether the request provably did not run: it never arrived, or a 4xx turned it away, or a 307 or 308 asked for it elsewhere. */
    boolean didNotRun() {
        return delivery == Delivery.UNSENT
                || (delivery != Delivery.CARRIED_OUT
                        && answer.status() != null
                        && answer.status() >= 307
                        && answer.status() < 500
                        && kind() != Diagnosis.Kind.TRANSIENT
                        && kind() != Diagnosis.Kind.UNKNOWN_OUTCOME);
    }
}
