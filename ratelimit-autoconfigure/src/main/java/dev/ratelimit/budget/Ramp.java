package dev.ratelimit.budget;

/** Caps the send pace, and doubles the cap for each quarter second in which it was the only brake. */
final class Ramp extends Limit {

    static final String KEY = "ramp";

    private static final double START_PER_SECOND = 20;
    private static final double DOUBLING_SECONDS = 0.25;

    /** Where only a refusal can show the limit, a round trip's worth of calls is lost to finding it. */
    private static final double BLIND_DOUBLING_SECONDS = 2 * DOUBLING_SECONDS;

    private static final double PROVEN_SECONDS = 600;
    private static final double URGENT_OVERDRAFT = 8;
    /** Enough slack that a late timer costs no throughput. */
    private static final double BURST_SECONDS = 0.01;

    /** Whether answers have come, and neither they nor anything else gave a limit. */
    boolean blind;

    private double pace;
    private double provenAt;
    private double sendsSince;

    Ramp(double now) {
        super(KEY, Unit.REQUESTS, 0);
        window = 1;
        restart(0, now);
        // Another instance's proven pace outranks a fresh start.
        version = Double.NEGATIVE_INFINITY;
        base = capacity;
    }

    @Override
    public Source source() {
        return Source.RAMP;
    }

    @Override
    double reserve(double cost, boolean urgent, double now) {
        return urgent ? -URGENT_OVERDRAFT : 0;
    }

    @Override
    void sent(double cost, boolean braked, double now) {
        sendsSince++;
        if (braked) {
            // A step per send that adds up to smooth doubling: sends come at the pace itself.
            pace(pace + growth(), now);
        } else if (now - provenAt > PROVEN_SECONDS) {
            pace(Math.min(pace, 2 * sendsSince / (now - provenAt)), now);
        }
    }

    /** What a wait at today's pace shrinks to, since the pace doubles as it goes. */
    double whileDoubling(double seconds) {
        return Math.log1p(seconds * growth()) / growth();
    }

    private double growth() {
        return Math.log(2) / (blind ? BLIND_DOUBLING_SECONDS : DOUBLING_SECONDS);
    }

    /** Goes back to a pace that is known to be safe, or to the start. */
    void restart(double safePace, double now) {
        pace(safePace, now);
    }

    private void pace(double value, double now) {
        bend(now);
        // Starting below the first step makes the smooth curve send as much as whole steps would.
        pace = Math.max(START_PER_SECOND * Math.log(2), value);
        rate = Math.max(START_PER_SECOND, pace);
        capacity = 1 + rate * BURST_SECONDS;
        provenAt = now;
        sendsSince = 0;
        changed(now);
    }

    @Override
    public void exchange(Fields fields) {
        super.exchange(fields);
        pace = fields.number("pace", pace);
        provenAt = fields.time("provenAt", provenAt);
    }
}
