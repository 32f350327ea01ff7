package dev.ratelimit.internal.budget;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;

/** Gives each charge back one window after it was made. */
public final class SlidingWindow implements Limit {

    /** Charges within this part of a window are kept as one, which bounds their number and errs on the late side. */
    private static final int SLICES = 200;

    private record Charge(double amount, Moment first, Moment until) {}

    private final double capacity;
    private final double seconds;
    private final Deque<Charge> charges = new ArrayDeque<>();
    private double charged;

    public SlidingWindow(double capacity, double seconds) {
        this.capacity = capacity;
        this.seconds = seconds;
    }

    @Override
    public double capacity() {
        return capacity;
    }

    @Override
    public double perSecond() {
        return capacity / seconds;
    }

    @Override
    public double left(Moment now) {
        double left = capacity - charged;
        for (Charge charge : charges) {
            if (charge.until.isAfter(now)) {
                break;
            }
            left += charge.amount;
        }
        return Math.min(capacity, left);
    }

    @Override
    public Moment reaches(double amount, Moment now) {
        double wholeWindows = Math.max(0, Math.ceil(amount / capacity - ROUNDING) - 1);
        double missing = amount - wholeWindows * capacity - (capacity - charged);
        Moment when = now;
        for (Iterator<Charge> each = charges.iterator(); missing > ROUNDING && each.hasNext(); ) {
            Charge charge = each.next();
            missing -= charge.amount;
            when = now.orLater(charge.until);
        }
        return when.plus(wholeWindows * seconds);
    }

    @Override
    public void take(double amount, Moment at) {
        while (!charges.isEmpty() && !charges.getFirst().until.isAfter(at)) {
            charged -= charges.removeFirst().amount;
        }
        // A refund undoes the latest charges, and never more than they hold.
        for (double refund = -amount; refund > ROUNDING && !charges.isEmpty(); ) {
            Charge latest = charges.removeLast();
            double undone = Math.min(refund, latest.amount);
            if (undone < latest.amount) {
                charges.add(new Charge(latest.amount - undone, latest.first, latest.until));
            }
            refund -= undone;
            charged -= undone;
        }
        Charge last = charges.peekLast();
        if (last != null && amount > 0 && at.since(last.first) < seconds / SLICES) {
            charges.removeLast();
            charges.add(new Charge(last.amount + amount, last.first, last.until.orLater(at.plus(seconds))));
            charged += amount;
        } else if (amount > 0) {
            charges.add(new Charge(amount, at, at.plus(seconds)));
            charged += amount;
        }
    }

    @Override
    public String kind() {
        return "sliding window";
    }

    @Override
    public double drySeconds(Moment now) {
        return seconds / 2;
    }

    @Override
    public boolean dependsOnWhenItWasSpent() {
        return true;
    }
}
