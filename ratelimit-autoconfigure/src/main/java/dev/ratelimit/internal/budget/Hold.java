package dev.ratelimit.internal.budget;

/**
 * The belief that a scope refuses everything just now. Nothing goes but one probe at a time, and the first success ends it.
 *
 * <p>Probes follow the {@link ProbeSchedule}. A time that the provider names replaces them, but is still checked now and then.
 *
 * @param confirmedAt when the latest refusal came
 * @param until the end that the provider named; not after {@code confirmedAt} if it named none
 * @param accepted how many calls had got through before, which is about what a late probe costs
 */
public record Hold(Why why, Moment since, Moment confirmedAt, Moment until, int failedProbes, double accepted) {

    /** Why nothing is sent. The order is part of the stored format. */
    public enum Why {
        BACKOFF,
        HINT,
        LONG_HINT,
        QUOTA,
        BILLING
    }

    /** A wait beyond this is one that people would notice as a block. */
    public static final double LONG_SECONDS = 120;

    /** The scope's last hold had lasted {@code lastSeconds}. */
    public static Hold start(Why why, double hintSeconds, double accepted, double lastSeconds, Moment now) {
        Moment since = now.plus(-ProbeSchedule.headStart(lastSeconds));
        return new Hold(why, since, now, now, 0, accepted).confirmed(why, hintSeconds, false, now);
    }

    /** Another refusal, of a probe or of a call that was already on its way. */
    public Hold confirmed(Why latest, double hintSeconds, boolean probe, Moment now) {
        Why dated = latest != Why.BACKOFF || hintSeconds == 0
                ? latest
                : hintSeconds > LONG_SECONDS ? Why.LONG_HINT : Why.HINT;
        Moment end = now.plus(hintSeconds);
        return probe
                ? new Hold(dated, since, now, end, failedProbes + 1, accepted)
                : new Hold(
                        dated.compareTo(why) > 0 ? dated : why, since, now, until.orLater(end), failedProbes, accepted);
    }

    public boolean isDated() {
        return until.isAfter(confirmedAt);
    }

    /** Whether waiting cannot help: the account has no credit or its quota is spent, and a probe has shown that again. */
    public boolean isBlock() {
        return (why == Why.BILLING || why == Why.QUOTA) && failedProbes > 0;
    }

    /** From when no call may fail on this hold. It goes as the probe instead. */
    public Moment staleAt() {
        return confirmedAt.plus(ProbeSchedule.FRESH_SECONDS).orEarlier(isDated() ? until : Moment.NEVER);
    }

    /** When the next probe may go. */
    public Moment probeAt() {
        if (isBlock()) {
            return staleAt();
        }
        return why == Why.HINT || why == Why.LONG_HINT
                ? until.orEarlier(confirmedAt.plus(ProbeSchedule.LONGEST_SECONDS))
                : confirmedAt.plus(ProbeSchedule.whileStopped(confirmedAt.since(since), accepted));
    }

    /** Time in which we sent nothing says nothing, so a hold that nobody has probed lapses. */
    public Moment lapsesAt() {
        return until.orLater(confirmedAt.plus(isBlock() ? 3600 : LONG_SECONDS));
    }
}
