package dev.ratelimit.budget;

/**
 * The belief that a scope refuses everything just now. Nothing goes but one test at a time, and the first success ends it.
 *
 * <p>Tests come at a fixed share of the time that the trouble has lasted. So few are spent on a long one, and its end
 * is found at most that share late. A time that the provider names replaces them, but is still checked now and then.
 *
 * @param confirmedAt when the latest refusal came
 * @param until the end that the provider named; not after {@code confirmedAt} if it named none
 * @param accepted how many calls had got through before, which is about what a late test costs
 */
public record Hold(Why why, Moment since, Moment confirmedAt, Moment until, int failedTests, double accepted) {

    /** Why nothing is sent. The order is part of the stored format. */
    public enum Why {
        BACKOFF,
        HINT,
        LONG_HINT,
        QUOTA,
        BILLING,
        OPERATOR
    }

    /** Every belief is tested at least this often, so that full speed is back within 20 s of a trouble's end. */
    public static final double LONGEST_UNTESTED_SECONDS = 15;

    /** A wait beyond this is one that people would notice as a block. */
    public static final double LONG_SECONDS = 120;

    /** Most limits count a second or more, so an earlier test would tell nothing. */
    private static final double FIRST_TEST_SECONDS = 1;

    private static final double TEST_SHARE = 0.3;

    /** No call fails on news older than this: it goes as the test instead. */
    private static final double FRESH_SECONDS = 5;

    /** After a hold that lasted {@code lastSeconds}, the next is unlikely to be brief, so it skips its quickest tests. */
    public static Hold start(Why why, double hintSeconds, double accepted, double lastSeconds, Moment now) {
        Moment since = now.plus(-Math.min(LONGEST_UNTESTED_SECONDS / 2, lastSeconds * TEST_SHARE / 2));
        return new Hold(why, since, now, now, 0, accepted).confirmed(why, hintSeconds, false, now);
    }

    /** Another refusal, of a test or of a call that was already on its way. */
    public Hold confirmed(Why latest, double hintSeconds, boolean test, Moment now) {
        Why dated = latest != Why.BACKOFF || hintSeconds == 0
                ? latest
                : hintSeconds > LONG_SECONDS ? Why.LONG_HINT : Why.HINT;
        Moment end = now.plus(hintSeconds);
        return test
                ? new Hold(dated, since, now, end, failedTests + 1, accepted)
                : new Hold(
                        dated.compareTo(why) > 0 ? dated : why, since, now, until.orLater(end), failedTests, accepted);
    }

    public boolean isDated() {
        return until.isAfter(confirmedAt);
    }

    /** Whether waiting cannot help: the account has no credit or its quota is spent, and a test has shown that again. */
    public boolean isBlock() {
        return (why == Why.BILLING || why == Why.QUOTA) && failedTests > 0;
    }

    /** When a call that would otherwise be refused may go as the test. */
    public Moment lastChanceAt() {
        return confirmedAt.plus(FRESH_SECONDS).orEarlier(isDated() ? until : Moment.NEVER);
    }

    /** When the next test may go. A learned window may say when the scope {@code reopensAt}. */
    public Moment testAt(Moment reopensAt) {
        if (isBlock()) {
            return lastChanceAt();
        }
        if (why == Why.HINT || why == Why.LONG_HINT) {
            return until.orEarlier(confirmedAt.plus(LONGEST_UNTESTED_SECONDS));
        }
        double share = Math.min(1, TEST_SHARE + 1 / Math.max(1, accepted));
        return confirmedAt
                .plus(Math.max(
                        FIRST_TEST_SECONDS, Math.min(LONGEST_UNTESTED_SECONDS, share * confirmedAt.since(since))))
                .orEarlier(reopensAt);
    }

    /** Time in which we sent nothing says nothing, so a hold that nobody has tested lapses. */
    public Moment lapsesAt() {
        return until.orLater(confirmedAt.plus(isBlock() ? 3600 : LONG_SECONDS));
    }
}
