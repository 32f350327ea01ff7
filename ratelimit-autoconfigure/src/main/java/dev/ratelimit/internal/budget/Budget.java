package dev.ratelimit.internal.budget;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.budget.Unit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The limits, slots and holds of one model, account, provider or host. Its owner guards it with a lock. */
public final class Budget {

    public static final int UNCAPPED = Integer.MAX_VALUE;

    /** More than any provider reports; a response that invents dimensions cannot grow this. */
    private static final int MOST_LIMITS = 20;

    private final String name;
    private final int configuredSlots;
    private final List<KnownLimit> limits = new ArrayList<>(0);
    private Slots learnedSlots = new Slots(UNCAPPED, Moment.LONG_AGO);
    private Pause pause = new Pause(null, Moment.LONG_AGO, Moment.LONG_AGO);
    private ChatDemand chat = ChatDemand.NONE;
    private int statedSlots = UNCAPPED;
    private int revisions;
    private int running;
    private int instances = 1;
    private Cost claimed = Cost.NONE;
    private Owed owed = Owed.NOTHING;

    /** A cap on running calls that refusals have shown. */
    public record Slots(int cap, Moment knownAt) {}

    /** What stops all calls, if anything does, and when that last changed. */
    public record Pause(@Nullable Hold hold, Moment byOperatorUntil, Moment changedAt) {}

    /** Bookings for a store. */
    public record Owed(Cost spent, double settledTokens) {
        static final Owed NOTHING = new Owed(Cost.NONE, 0);
    }

    public Budget(String name, Ceilings ceilings, Moment now) {
        this.name = name;
        this.configuredSlots = requireNonNullElse(ceilings.concurrent(), UNCAPPED);
        configure(ceilings, "", now);
        ceilings.also().forEach(more -> configure(more, KnownLimit.FURTHER, now));
    }

    private void configure(Ceilings ceilings, String suffix, Moment now) {
        if (ceilings.requests() != null) {
            limits.add(KnownLimit.configured(Unit.REQUESTS, ceilings.requests(), ceilings, suffix, now));
        }
        if (ceilings.tokens() != null) {
            limits.add(KnownLimit.configured(Unit.TOKENS, ceilings.tokens(), ceilings, suffix, now));
        }
    }

    public String name() {
        return name;
    }

    public List<KnownLimit> limits() {
        return Collections.unmodifiableList(limits);
    }

    public @Nullable KnownLimit limit(String key) {
        for (KnownLimit known : limits) {
            if (known.key().equals(key)) {
                return known;
            }
        }
        return null;
    }

    /** Adds a limit that was worked out from what has been sent, or replaces the one with its key. */
    public void put(KnownLimit known, Moment now) {
        if (claimed.requests() > 0) {
            known.limit().take(claimed.in(known.unit()) * instances, now);
        }
        for (int i = 0; i < limits.size(); i++) {
            if (limits.get(i).key().equals(known.key())) {
                limits.set(i, known);
                return;
            }
        }
        if (limits.size() < MOST_LIMITS) {
            limits.add(known);
            revisions++;
        }
    }

    /** True if there were any. */
    public boolean remove(Predicate<KnownLimit> gone) {
        boolean any = limits.removeIf(gone);
        revisions += any ? 1 : 0;
        return any;
    }

    /** How often a limit has come or gone. */
    public int revisions() {
        return revisions;
    }

    public boolean hasLearned() {
        for (KnownLimit known : limits) {
            if (known.source() == KnownLimit.Source.LEARNED) {
                return true;
            }
        }
        return learnedSlots.cap != UNCAPPED;
    }

    /** Takes the amount from every limit of the unit, or from none. One larger than a limit goes when that is full. */
    public boolean take(Unit unit, double amount, Moment now) {
        for (KnownLimit known : limits) {
            double needed = Math.min(known.limit().capacity(), amount * instances);
            if (known.unit() == unit && known.limit().left(now) < needed - Limit.ROUNDING) {
                return false;
            }
        }
        charge(known -> true, Cost.only(unit, amount), now);
        return true;
    }

    /** Takes the cost from some limits whether or not it fits. A negative one is given back. */
    public void charge(Predicate<KnownLimit> which, Cost cost, Moment now) {
        for (KnownLimit known : limits) {
            if (cost.in(known.unit()) != 0 && which.test(known)) {
                known.limit().take(cost.in(known.unit()) * instances, now);
            }
        }
    }

    /** A call that was booked is not sent after all. The provider's limits put themselves right with the next answer. */
    public void refund(Cost cost, Moment now) {
        charge(known -> known.source() == KnownLimit.Source.CONFIGURED, cost.times(-1), now);
        owe(cost.times(-1));
    }

    /** Whether or not one is free: a probe is meant to go beyond the cap. */
    public void takeSlot() {
        running++;
    }

    /** What has been taken for calls that have not left yet, and so is in no log and no store. */
    public Cost claimed() {
        return claimed;
    }

    public void claim(Cost change) {
        claimed = claimed.plus(change);
    }

    /** Notes spending that a store has not heard of: the application's own permits, and calls while it was out of reach. */
    public void owe(Cost cost) {
        owed = new Owed(owed.spent.plus(cost), owed.settledTokens);
    }

    /** Replaces a call's estimate by its real tokens, in the limits that work that way. */
    public void settle(double tokens, Moment now) {
        charge(KnownLimit::settles, Cost.only(Unit.TOKENS, tokens), now);
        owed = new Owed(owed.spent, owed.settledTokens + tokens);
    }

    public Owed handOverOwed() {
        Owed all = owed;
        owed = Owed.NOTHING;
        return all;
    }

    public void releaseSlot() {
        running = Math.max(0, running - 1);
    }

    public int running() {
        return running;
    }

    public int slots() {
        return Math.min(fixedSlots(), share(learnedSlots.cap));
    }

    /** Whether the cap rests on refusals alone, and so may be wrong. */
    public boolean slotsAreBelieved() {
        return slots() < fixedSlots();
    }

    /** The cap that needs no probe: the configuration's, or the one that the latest success stated. */
    public int fixedSlots() {
        return share(Math.min(configuredSlots, statedSlots));
    }

    public void statedSlots(int cap) {
        statedSlots = cap;
    }

    public boolean hasStatedSlots() {
        return statedSlots < configuredSlots;
    }

    private int share(int cap) {
        return cap == UNCAPPED ? cap : Math.max(1, cap / instances);
    }

    public Slots learnedSlots() {
        return learnedSlots;
    }

    public void learnedSlots(Slots learned) {
        learnedSlots = learned;
    }

    public @Nullable Hold hold(Moment now) {
        Hold hold = pause.hold;
        return hold != null && hold.lapsesAt().isAfter(now) ? hold : null;
    }

    public Pause pause() {
        return pause;
    }

    public void pause(Pause changed) {
        pause = changed;
    }

    /** An operator's pause stays as it is. */
    public void hold(@Nullable Hold hold, Moment now) {
        pause = new Pause(hold, pause.byOperatorUntil, now);
    }

    public boolean isStopped(Moment now) {
        return hold(now) != null || pause.byOperatorUntil.isAfter(now);
    }

    public ChatDemand chat() {
        return chat;
    }

    public void noteChat(Cost cost, Moment now) {
        chat = chat.plus(cost, now);
    }

    public int instances() {
        return instances;
    }

    /** Spends as one of this many equal instances that cannot see each other. */
    public void instances(int count, Moment now) {
        // What is claimed already counts for all of them too.
        Cost more = claimed.times(count - instances);
        instances = 1;
        charge(known -> true, more, now);
        instances = count;
    }

    /** Seconds of refill that a cost amounts to, on the tightest limit that is paced. */
    public double refillSeconds(Cost cost) {
        double most = 0;
        for (KnownLimit known : limits) {
            if (known.windowSeconds() <= Hold.LONG_SECONDS) {
                most = Math.max(most, cost.in(known.unit()) / known.limit().perSecond());
            }
        }
        return most;
    }

    /** Whether forgetting this budget would lose nothing that the user or the provider has laid down. */
    public boolean atRest(Moment now) {
        Hold hold = hold(now);
        return running == 0
                && !pause.byOperatorUntil.isAfter(now)
                && (hold == null || !hold.until().isAfter(now))
                && limits.stream()
                        .noneMatch(known -> known.source() == KnownLimit.Source.CONFIGURED
                                && known.limit().left(now) < known.limit().capacity());
    }
}
