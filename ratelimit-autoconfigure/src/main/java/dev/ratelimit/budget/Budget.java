package dev.ratelimit.budget;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The limits, slot cap and pause of one provider, account or model, and the running totals they are read against. */
public final class Budget {

    /** More than any provider reports; a response that invents dimensions cannot grow this. */
    private static final int MOST_LIMITS = 20;

    private final String name;
    final Charges charges;
    private final Pause pause = new Pause();
    private final SlotCap slots;
    final double[] totals = new double[Tally.SIZE];
    /** Bookings other than sends that a shared store has yet to hear of. */
    private final double[] unreported = new double[Tally.SIZE];
    /** Replaced whenever the set changes, so that a receipt can keep the array. */
    private Limit[] limits = {};

    int generation;
    private int parties = 1;

    public Budget(String name, Ceilings ceilings, ChargingRule rule, double now) {
        this.name = name;
        this.charges = new Charges(rule);
        this.slots = new SlotCap(ceilings.concurrent());
        if (ceilings.requests() != null) {
            add(new ConfiguredLimit(Unit.REQUESTS, ceilings.requests(), ceilings, now));
        }
        if (ceilings.tokens() != null) {
            add(new ConfiguredLimit(Unit.TOKENS, ceilings.tokens(), ceilings, now));
        }
    }

    /** The limit that delays a call longest, and by how many seconds. */
    public record Delay(Limit limit, double seconds) {}

    /** Null if the call fits now. With {@code booked} its cost is already in the counters. */
    public @Nullable Delay delay(double[] cost, boolean urgent, boolean booked, double now) {
        Limit longest = null;
        double most = 0;

        for (Limit limit : limits) {
            double amount = cost[limit.unit.ordinal()] * parties;
            double wait = amount == 0
                    ? 0
                    : limit.timeToGain(
                            limit.needed(amount, urgent, now) - limit.level(now) - (booked ? amount : 0),
                            limit.rate,
                            now);

            if (wait > most) {
                most = wait;
                longest = limit;
            }
        }
        return longest == null ? null : new Delay(longest, most);
    }

    /**
     * The wait behind calls that cost {@code ahead}. With {@code firm}, only what is certain enough to fail a call
     * on: stated and configured limits, and half of the call's own token estimate.
     */
    public @Nullable Delay forecast(double[] ahead, double[] cost, boolean firm, double now) {
        Delay longest = null;
        for (Limit limit : limits) {
            int unit = limit.unit.ordinal();
            boolean stated = limit.source() == Limit.Source.HEADER || limit.source() == Limit.Source.CONFIGURED;
            boolean guessed = firm && limit.unit != Unit.REQUESTS;
            double wait = (firm && !stated) || cost[unit] == 0
                    ? 0
                    : limit.leastWait(guessed ? 0 : ahead[unit], guessed ? cost[unit] / 2 : cost[unit], now);
            wait = limit instanceof Ramp ramp ? ramp.whileDoubling(wait) : wait;
            if (wait > (longest == null ? 0 : longest.seconds)) {
                longest = new Delay(limit, wait);
            }
        }
        return longest;
    }

    /** Seconds of refill that a cost amounts to, on the tightest limit of a minute or less. */
    public double refillSeconds(double[] cost) {
        double most = 0;
        for (Limit limit : limits) {
            if (limit.window <= 60 && !(limit instanceof Ramp)) {
                most = Math.max(most, cost[limit.unit.ordinal()] / limit.rate);
            }
        }
        return most;
    }

    void take(double[] cost, double now) {
        for (Limit limit : limits) {
            limit.take(cost[limit.unit.ordinal()] * parties, now);
            limit.owed +=
                    parties > 1 && limit.fixed && limit instanceof ConfiguredLimit ? cost[limit.unit.ordinal()] : 0;
        }
        for (int i = 0; i < totals.length; i++) {
            totals[i] += cost[i] * parties;
        }
    }

    Receipt receipt(double[] cost) {
        return new Receipt(cost, totals, limits, generation);
    }

    /** Books spending that is no send of ours, such as a permit taken by application code. */
    public void spend(Unit unit, double amount, double now) {
        for (Limit limit : limits) {
            if (limit.unit == unit) {
                limit.take(amount, now);
            }
        }
        book(unit.ordinal(), amount);
    }

    /** Replaces a call's estimate by its real tokens, in the limits that work that way. */
    public void settle(double difference) {
        for (Limit limit : limits) {
            if (limit.settles()) {
                limit.used += difference;
            }
        }
        book(Tally.SETTLED_TOKENS, difference);
    }

    void book(int place, double amount) {
        totals[place] += amount;
        unreported[place] += amount;
    }

    @Nullable
    Limit find(String key) {
        for (Limit limit : limits) {
            if (limit.key().equals(key)) {
                return limit;
            }
        }
        return null;
    }

    boolean add(Limit limit) {
        if (limits.length == MOST_LIMITS) {
            return false;
        }
        limits = Arrays.copyOf(limits, limits.length + 1);
        limits[limits.length - 1] = limit;
        return true;
    }

    void removeIf(Predicate<Limit> gone) {
        for (Limit limit : limits) {
            if (gone.test(limit)) {
                limits = Arrays.stream(limits).filter(gone.negate()).toArray(Limit[]::new);
                return;
            }
        }
    }

    /** Drops what was learned long ago and never confirmed. */
    public void expire(double now) {
        removeIf(limit -> limit.expired(now));
    }

    /** Whether forgetting this budget would lose nothing that still binds. */
    public boolean atRest(double now) {
        return pause.remaining(now) == 0
                && Arrays.stream(limits)
                        .noneMatch(limit -> limit instanceof ConfiguredLimit && limit.level(now) < limit.capacity);
    }

    /** The part that a store keeps under this key, made if another instance learned it; null if it is not ours. */
    public @Nullable Part part(String key) {
        Part part = key.equals(Pause.KEY) ? pause : key.equals(SlotCap.KEY) ? slots : find(key);
        boolean stated = key.startsWith(StatedLimit.PREFIX);
        if (part != null || !(stated || key.startsWith(HiddenLimit.PREFIX))) {
            return part;
        }
        int ordinal = key.charAt(Math.min(key.length() - 1, key.indexOf(':') + 1)) - '0';
        if (ordinal < 0 || ordinal >= Unit.values().length) {
            return null;
        }
        Unit unit = Unit.values()[ordinal];
        Limit limit =
                stated ? new StatedLimit(key, unit, totals[ordinal], charges) : new HiddenLimit(unit, totals[ordinal]);
        return add(limit) ? limit : null;
    }

    /** Drops a limit whose stored state turned out to be unusable. */
    public void discardIfBroken(Part part) {
        removeIf(limit -> limit == part
                && !(limit instanceof Ramp)
                && !(limit.capacity > 0 && limit.rate > 0 && limit.window > 0));
    }

    /** Drops a limit that another instance has found to be gone. */
    public void forget(String key) {
        removeIf(limit -> limit.key().equals(key) && (limit instanceof StatedLimit || limit instanceof HiddenLimit));
    }

    public List<Part> parts() {
        List<Part> parts = new ArrayList<>(Arrays.asList(limits));
        parts.add(pause);
        parts.add(slots);
        return parts;
    }

    /** Hands over the bookings that a store has yet to hear of. */
    public double[] drainUnreported() {
        double[] drained = unreported.clone();
        Arrays.fill(unreported, 0);
        return drained;
    }

    public double total(int place) {
        return totals[place];
    }

    /** Takes a store's totals. With {@code fresh} they do not continue ours, and earlier receipts are void. */
    public void totals(double[] stored, boolean fresh) {
        double[] shift = new double[Tally.SIZE];
        for (int i = 0; i < totals.length; i++) {
            shift[i] = stored[i] + unreported[i] - totals[i];
            totals[i] += shift[i];
        }
        if (fresh) {
            generation++;
            for (Limit limit : limits) {
                limit.totalsMoved(shift);
            }
        }
    }

    /** Spends as one of this many equal instances that cannot see each other. */
    public void parties(int count) {
        parties = count;
    }

    public int slotCap(double now) {
        int cap = slots.cap(now);
        return cap == Integer.MAX_VALUE ? cap : Math.max(1, cap / parties);
    }

    public String name() {
        return name;
    }

    public Charges charges() {
        return charges;
    }

    public Pause pause() {
        return pause;
    }

    public SlotCap slots() {
        return slots;
    }

    /** The current limits. Do not change the array; a new one means that the set has changed. */
    public Limit[] limits() {
        return limits;
    }
}
