package dev.ratelimit;

/** A failed attempt, as a Spring Retry policy and a Resilience4j breaker see it. It holds no text of the provider's. */
public final class AttemptFailure extends RuntimeException {

    private static final long serialVersionUID = 1;

    private final Diagnosis diagnosis;

    /** Creates the failure for an answer, or for the lack of one. */
    public AttemptFailure(Diagnosis diagnosis) {
        super(
                diagnosis.kind() + (diagnosis.status() == null ? "" : ", status " + diagnosis.status()),
                null,
                false,
                false);
        this.diagnosis = diagnosis;
    }

    /** What the answer means, its status and its hint. */
    public Diagnosis diagnosis() {
        return diagnosis;
    }
}
