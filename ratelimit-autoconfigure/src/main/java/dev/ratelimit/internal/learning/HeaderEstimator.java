package dev.ratelimit.internal.learning;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Bucket;
import dev.ratelimit.internal.budget.FixedWindow;
import dev.ratelimit.internal.budget.Level;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import java.util.EnumSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * From a response's limit headers to a {@link StatedLimit}.
 *
 * <p>A reading describes the moment at which its request was admitted, not the moment it arrives. So the limit is
 * anchored on the newest <em>sent</em> request that has answered, and what was sent since is taken off again. Two
 * readings some seconds apart show how the limit refills, and what others take from it.
 */
final class HeaderEstimator {

    /** Over less than this, requests that overtook each other would look like a neighbour. */
    private static final double MEASURE_SECONDS = 2;

    /** However much others take, we count on this share, or we would never send and never learn that they have left. */
    private static final double LEAST_SHARE = 0.2;

    /** For about this long a neighbour that has paused is expected back. */
    private static final double MEMORY_SECONDS = 60;

    /** Requests sent within this time may have arrived in any order, on connections that were still being opened. */
    private static final double DISORDER_SECONDS = 0.5;

    static final double USUAL_WINDOW_SECONDS = 60;

    /** Our count of tokens may differ from the provider's by this share, with no neighbour to blame. */
    private static final double TOKEN_ERROR = 0.05;

    private HeaderEstimator() {}

    /** One reading, with the request that it came with. {@code running} calls ran beside that. */
    record Observation(Reading reading, Sent sent, Moment receivedAt, int running) {

        double remaining() {
            return requireNonNull(reading.remaining());
        }

        double resetSeconds() {
            return requireNonNullElse(reading.reset(), -1.0);
        }
    }

    /** What left a limit between two readings beyond the given spending, and how much of that may be error. */
    record Shortfall(double amount, double noise, double spent, Moment from) {}

    /** One header can report the minute's bucket or the day's, whichever is tighter. */
    static String key(Reading reading) {
        boolean daily = reading.refill() == Reading.Refill.CONTINUOUS
                && requireNonNullElse(reading.window(), 0.0) > USUAL_WINDOW_SECONDS;
        return "header:" + reading.unit().ordinal() + ":" + reading.name() + (daily ? ":long" : "");
    }

    /** Returns {@code before} itself if the reading adds nothing. */
    static StatedLimit next(@Nullable StatedLimit before, Observation seen, Spending spending) {
        Reading reading = seen.reading;
        Sent sent = seen.sent;
        double capacity = Math.max(
                1,
                reading.limit() != null
                        ? Math.max(reading.limit(), seen.remaining())
                        : Math.max(
                                before == null ? 0 : before.capacity(),
                                seen.remaining() + sent.booked().in(reading.unit())));
        if (before != null && sent.number() <= before.number()) {
            return overtaken(before, seen, capacity);
        }
        StatedLimit same = before != null && before.capacity() == capacity ? before : null;
        Reading.Refill byReset = same == null || !reading.guessed() ? reading.refill() : refill(same, seen, spending);
        double window = window(same, byReset, seen);
        Reading.Refill refill = same == null
                        || byReset == Reading.Refill.CONTINUOUS
                        || reading.refill() == Reading.Refill.CONTINUOUS
                        || reading.window() == null
                        || reading.reset() == null
                ? byReset
                : orWeighted(byReset, same, seen, spending);
        Moment end = StatedLimit.turns(refill) ? windowEnd(same, seen, window) : Moment.NEVER;

        if (same != null
                && end.plus(-window).isAfter(sent.at())
                && StatedLimit.turns(refill)
                && seen.remaining() < capacity / 2
                && reading.window() != null) {
            // The window turned while the request ran, and this count is the old one's.
            return same;
        }
        double amount = amount(seen, refill, capacity, window);
        Moment beganAt = StatedLimit.turns(refill) ? windowStart(same, seen, end, window) : Moment.NEVER;
        if (StatedLimit.turns(refill) && reading.unit() == Unit.REQUESTS && reading.limit() != null) {
            amount = Math.min(amount, byOwnCount(seen, capacity, beganAt, spending));
        }
        Level level = new Level(amount, sent.at());
        StatedLimit.Baseline baseline =
                new StatedLimit.Baseline(level, sent.number(), seen.resetSeconds(), seen.receivedAt);
        double lag = Math.max(0, seen.receivedAt.since(sent.at()));
        String key = refill == reading.refill()
                ? key(reading)
                : requireNonNull(same).key().replace(":long", "");

        boolean ripe = same == null || sent.at().since(same.baseline().level().at()) >= MEASURE_SECONDS;
        return new StatedLimit(
                key,
                reading.unit(),
                refill,
                capacity,
                window,
                level,
                sent.number(),
                beganAt,
                end,
                same != null && agrees(same, level, spending),
                same == null ? lag : lag(same, seen, lag),
                same != null
                        ? others(same, seen, ripe, spending)
                        : before == null ? StatedLimit.Others.NONE : before.others(),
                same == null || ripe ? baseline : same.baseline());
    }

    /** A fall that neither we nor the refill of the time between account for is believed only once it is seen again. */
    private static boolean agrees(StatedLimit before, Level level, Spending spending) {
        double fall = before.level().amount()
                - level.amount()
                - spending.between(before.unit(), before.level().at(), level.at());
        return fall < before.capacity() / (before.confirmed() ? 4 : 2);
    }

    /** The reading that this one replaces was in use until now, unless we were idle. */
    private static double lag(StatedLimit before, Observation seen, double own) {
        double age =
                seen.sent.took() ? Math.min(seen.receivedAt.since(before.level().at()), 2 * own) : before.lagSeconds();
        return (before.lagSeconds() + age) / 2;
    }

    /**
     * What is left of a window by what we have sent in it. A reading can be higher: its request may have overtaken others
     * of a burst, and a gateway may count a call only when it ends. Where the window is a guess, only a burst is allowed for.
     */
    private static double byOwnCount(Observation seen, double capacity, Moment beganAt, Spending spending) {
        Moment at = seen.sent.at();
        double least = seen.reading.guessed()
                ? seen.remaining() - spending.between(Unit.REQUESTS, at.plus(-DISORDER_SECONDS), at)
                : 0;
        return Math.max(Math.max(0, least), capacity - spending.between(Unit.REQUESTS, beganAt, at));
    }

    private static Moment windowStart(@Nullable StatedLimit before, Observation seen, Moment end, double window) {
        Moment at = seen.sent.at();
        Moment burst = at.plus(-DISORDER_SECONDS);
        if (before == null || !StatedLimit.turns(before.refill())) {
            return seen.reading.guessed() ? burst : end.plus(-window);
        }
        return !before.resetsAt().isAfter(at)
                ? before.resetsAt().orLater(burst)
                : end.since(before.resetsAt()) > window / 2 ? at : before.beganAt();
    }

    /**
     * A weighted window's reset counts down like a fixed one's. It shows after a turn, when the count still holds what is left of our
     * use in the last window.
     */
    private static Reading.Refill orWeighted(
            Reading.Refill other, StatedLimit before, Observation seen, Spending spending) {
        double window = before.windowSeconds();
        Moment at = seen.sent.at();
        Moment turn = StatedLimit.earliestTurn(windowEnd(before, seen, window), window);
        double carried =
                spending.between(before.unit(), turn.plus(-window), turn) * Math.min(1, 1 - at.since(turn) / window);
        double tolerance = 1 + before.capacity() / 10;
        boolean believed = before.refill() == Reading.Refill.WEIGHTED;
        Reading.Refill otherwise = other == Reading.Refill.WEIGHTED ? Reading.Refill.FIXED : other;
        if (carried < before.capacity() / 2 || turn.isAfter(at)) {
            return believed ? Reading.Refill.WEIGHTED : otherwise;
        }
        double used = before.capacity() - seen.remaining();
        double unexplained = used - spending.between(before.unit(), turn, at);
        double miss = Math.abs(unexplained - carried);
        double slidingMiss = other == Reading.Refill.SLIDING
                ? Math.abs(used - spending.between(before.unit(), at.plus(-window), at))
                : Double.POSITIVE_INFINITY;
        boolean fits = believed
                ? unexplained > carried / 2 && miss < slidingMiss + tolerance
                : miss < Math.min(tolerance, slidingMiss + (before.refill() == Reading.Refill.FIXED ? tolerance : 0));
        return fits ? Reading.Refill.WEIGHTED : otherwise;
    }

    /** An older request that reports less than a newer one was admitted after it. */
    private static StatedLimit overtaken(StatedLimit known, Observation seen, double capacity) {
        boolean same = capacity == known.capacity();
        double amount = amount(seen, known.refill(), capacity, known.windowSeconds());
        boolean later = same
                && known.level().at().since(seen.sent.at()) < DISORDER_SECONDS
                && known.refill() == Reading.Refill.CONTINUOUS
                && amount + known.perSecond() * known.level().at().since(seen.sent.at())
                        < known.level().amount();
        boolean agrees = same && Math.abs(amount - known.level().amount()) < capacity / 4;
        return !later && (known.confirmed() || !agrees)
                ? known
                : new StatedLimit(
                        known.key(),
                        known.unit(),
                        known.refill(),
                        capacity,
                        known.windowSeconds(),
                        later ? new Level(amount, known.level().at()) : known.level(),
                        known.number(),
                        known.beganAt(),
                        known.resetsAt(),
                        known.confirmed() || agrees,
                        known.lagSeconds(),
                        known.others(),
                        known.baseline());
    }

    private static double amount(Observation seen, Reading.Refill refill, double capacity, double window) {
        double remaining = seen.remaining();
        double reset = seen.resetSeconds();
        double amount = remaining - seen.reading.rounding();
        // A bucket's time until full is finer than a whole count, and shows when it is overdrawn.
        double implied = capacity - reset * capacity / window;
        if (refill == Reading.Refill.CONTINUOUS
                && reset > 0
                && (remaining == 0 ? implied < 1 : implied > remaining && implied < remaining + 1 && reset % 1 != 0)) {
            amount = Math.max(implied, -capacity);
        }
        // Output is charged as it is generated, so the calls that were running had about half of theirs to come.
        return seen.reading.unit() != Unit.OUTPUT_TOKENS
                ? amount
                : amount
                        - Math.min(
                                capacity / 2,
                                seen.sent.booked().output() * ((seen.sent.took() ? 1 : 0) + seen.running / 2.0));
    }

    /**
     * How the reset moves tells the kinds apart: a bucket's follows what is in use, a fixed window's counts down, and a
     * sliding window's stays put or its count outlives the window's end. The kind that was believed stays while it fits.
     */
    private static Reading.Refill refill(StatedLimit before, Observation seen, Spending spending) {
        StatedLimit.Baseline base = before.baseline();
        double reset = seen.resetSeconds();
        if (reset < 0 || base.resetSeconds() < 0 || !seen.sent.took()) {
            return before.refill();
        }

        double used = before.capacity() - seen.remaining();
        double tolerance = reset % 1 == 0 && base.resetSeconds() % 1 == 0 ? 1 : 2 * StatedLimit.JITTER_SECONDS;
        double window = requireNonNullElse(seen.reading.window(), before.windowSeconds());
        Moment at = seen.sent.at();
        double inWindow = spending.between(before.unit(), at.plus(-before.windowSeconds()), at);
        double sinceTurn = spending.between(
                before.unit(),
                at.plus(reset - before.windowSeconds() - tolerance)
                        .orLater(before.resetsAt().isAfter(at) ? Moment.LONG_AGO : before.resetsAt()),
                at);
        boolean outlives = before.refill() != Reading.Refill.CONTINUOUS
                && Math.abs(used - inWindow) <= 1 + before.capacity() / 20
                && (before.refill() == Reading.Refill.SLIDING || used - sinceTurn > 1 + before.capacity() / 10);
        double elapsed = at.since(base.level().at());
        // Once the earlier reading's window may have ended, any reset fits a fixed window, the same one included.
        boolean turned = elapsed > base.resetSeconds() - tolerance;
        Set<Reading.Refill> fitting = EnumSet.noneOf(Reading.Refill.class);
        if (seen.reading.refill() == Reading.Refill.CONTINUOUS
                && Math.abs(reset - used * window / before.capacity()) <= tolerance + window / before.capacity()) {
            fitting.add(Reading.Refill.CONTINUOUS);
        }
        double countdown = base.resetSeconds() - reset;
        if (!outlives
                && (turned
                        || Math.abs(countdown - elapsed) <= tolerance
                        || Math.abs(countdown - seen.receivedAt.since(base.receivedAt())) <= tolerance)) {
            fitting.add(Reading.Refill.FIXED);
        }
        if (outlives || (countdown == 0 && reset > tolerance)) {
            fitting.add(Reading.Refill.SLIDING);
        }
        return fitting.contains(before.refill())
                ? before.refill()
                : fitting.stream().findFirst().orElse(seen.reading.refill());
    }

    private static double window(@Nullable StatedLimit before, Reading.Refill refill, Observation seen) {
        Double stated = refill == seen.reading.refill() || seen.reading.refill() != Reading.Refill.CONTINUOUS
                ? seen.reading.window()
                : null;
        if (stated != null || refill == Reading.Refill.CONTINUOUS) {
            return requireNonNullElse(stated, USUAL_WINDOW_SECONDS);
        }
        // The longest reset so far is the least that the window can be.
        double longest = before == null || before.refill() == Reading.Refill.CONTINUOUS ? 1 : before.windowSeconds();
        return Math.max(longest, seen.resetSeconds() < 0 ? USUAL_WINDOW_SECONDS : seen.resetSeconds());
    }

    /** Every reading gives a latest possible end, so the earliest of those is kept. */
    private static Moment windowEnd(@Nullable StatedLimit before, Observation seen, double window) {
        double reset = seen.resetSeconds() >= 0
                ? seen.resetSeconds()
                : seen.sent.hintSeconds() > 0 ? seen.sent.hintSeconds() : window;
        Moment end = seen.receivedAt.plus(reset + StatedLimit.JITTER_SECONDS);
        if (before == null || !StatedLimit.turns(before.refill())) {
            return end;
        }
        // A window whose length is only guessed says nothing of where the next one ends.
        Moment known = seen.reading.window() == null
                ? before.resetsAt()
                : new FixedWindow(1, window, 0, before.resetsAt()).resetsAt(seen.sent.at());
        // Resets are often in whole seconds, and rounded either way.
        return known.isAfter(seen.sent.at().plus(Math.max(0, reset - 2))) ? end.orEarlier(known) : end;
    }

    /** A neighbour that plainly shows is believed at once, and one that has plainly left is forgotten at once. */
    private static StatedLimit.Others others(StatedLimit before, Observation seen, boolean ripe, Spending spending) {
        // Output is charged over time, which would look like a neighbour. A full limit has none that matters.
        if (before.unit() == Unit.OUTPUT_TOKENS || seen.remaining() > before.capacity() * (1 - LEAST_SHARE)) {
            return StatedLimit.Others.NONE;
        }
        Shortfall shortfall = shortfall(before, seen, spending);
        double refill = before.perSecond()
                * Math.max(MEASURE_SECONDS / 2, seen.sent.at().since(shortfall.from));
        double share = shortfall.amount <= shortfall.noise * (ripe ? 1 : 2)
                ? 0
                : Math.min(1 - LEAST_SHARE, shortfall.amount / refill);
        double earlier = before.others().now();
        double now =
                !ripe ? Math.max(share, earlier) : share < earlier / 2 ? share : Math.max(share, (earlier + share) / 2);
        double faded = before.others().lately()
                * Math.exp(-seen.sent.at().since(before.level().at()) / MEMORY_SECONDS);
        // One measurement may be an error in our own count, so only what two have shown is remembered.
        return new StatedLimit.Others(now, Math.max(faded, ripe ? Math.min(share, earlier) : 0));
    }

    /** Without an earlier reading, the limit is taken to have been full a window ago. */
    static Shortfall shortfall(@Nullable StatedLimit before, Observation seen, Spending spending) {
        Reading reading = seen.reading;
        Unit unit = reading.unit();
        Moment at = seen.sent.at();
        double capacity = before != null ? before.capacity() : requireNonNullElse(reading.limit(), seen.remaining());
        double window =
                before != null ? before.windowSeconds() : requireNonNullElse(reading.window(), USUAL_WINDOW_SECONDS);
        Level from = before != null ? before.baseline().level() : new Level(capacity, at.plus(-window));
        long first = before != null ? before.baseline().number() : 0;
        boolean bucket = (before != null ? before.refill() : reading.refill()) == Reading.Refill.CONTINUOUS;
        Limit expected = bucket
                ? new Bucket(capacity, capacity / window, from)
                : new FixedWindow(capacity, window, from.amount(), Moment.NEVER);
        double[] spent = {0};
        spending.forEach(unit, from.at(), (sent, amount) -> {
            if ((sent.at().isAfter(from.at()) || sent.number() > first)
                    && (at.isAfter(sent.at()) || (sent.at().equals(at) && sent.number() <= seen.sent.number()))) {
                expected.take(amount, sent.at());
                spent[0] += amount;
            }
        });
        double near = StatedLimit.JITTER_SECONDS;
        double disorder = spending.between(unit, at.plus(-near), at.plus(near))
                + spending.between(unit, from.at().plus(-near), from.at().plus(near));
        double noise = 1 + 2 * reading.rounding() + disorder / 2 + (unit == Unit.REQUESTS ? 0 : TOKEN_ERROR * spent[0]);
        return new Shortfall(expected.left(at) - seen.remaining(), noise, spent[0], from.at());
    }
}
