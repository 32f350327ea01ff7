package dev.ratelimit.testkit;

import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.Queue;

/** What is left under one {@link Rule}. Times are seconds since the epoch, and never go back. */
final class Allowance {

    private record Due(double at, double amount) {}

    final Rule rule;
    private final double neighbour;
    private final double seconds;
    private final Queue<Due> due = new PriorityQueue<>(Comparator.comparingDouble(Due::at));
    private double level;
    private double at;

    /** What a weighted window's last turn carried over. */
    private double carried;

    Allowance(Rule rule, double neighbour, double level, double now) {
        this.rule = rule;
        this.neighbour = neighbour;
        this.seconds = rule.window().toMillis() / 1000.0;
        this.level = Math.min(level, most());
        this.at = now;
        if (rule.refill() == Rule.Refill.SLIDING_WINDOW) {
            due.add(new Due(now + seconds, most() - this.level));
        }
    }

    /** A neighbour on a sliding window always holds its share of it. */
    private double most() {
        return rule.capacity() * (rule.refill() == Rule.Refill.SLIDING_WINDOW ? 1 - neighbour : 1);
    }

    double level() {
        return level;
    }

    void advance(double now) {
        while (!due.isEmpty() && due.element().at <= now) {
            refill(due.element().at);
            level = Math.min(most(), level + due.remove().amount);
        }
        refill(now);
    }

    private void refill(double now) {
        double perSecond = rule.amount() / seconds;
        double turn = Math.floor(now / seconds) * seconds;
        double theirs = perSecond * neighbour * Math.max(0, now - Math.max(at, turn));
        level = switch (rule.refill()) {
            case BUCKET -> Math.min(most(), level + perSecond * (1 - neighbour) * Math.max(0, now - at));
            case CLOCK_WINDOW -> (turn > at ? most() : level) - theirs;
            case SLIDING_WINDOW -> level;
            case WEIGHTED_WINDOW -> faded(now, turn) - theirs;
        };
        at = Math.max(at, now);
    }

    private double faded(double now, double turn) {
        if (turn <= at) {
            return level + carried * Math.max(0, now - at) / seconds;
        }
        carried = turn - at > seconds ? 0 : most() - level - carried * (turn - at) / seconds;
        return most() - carried * (1 - (now - turn) / seconds);
    }

    /** Now or later. A negative amount comes back. */
    void charge(double amount, double when) {
        due.add(new Due(when, -amount));
        if (rule.refill() == Rule.Refill.SLIDING_WINDOW) {
            due.add(new Due(when + seconds, amount));
        }
        advance(at);
    }

    /** Seconds until this much is there, as the provider would reckon it: with no neighbour and nothing more to charge. */
    double until(double wanted) {
        double missing = wanted - level;
        if (missing <= 1e-9) {
            return 0;
        }
        if (rule.refill() == Rule.Refill.SLIDING_WINDOW) {
            for (Due next :
                    due.stream().sorted(Comparator.comparingDouble(Due::at)).toList()) {
                missing -= next.amount;
                if (missing <= 1e-9) {
                    return next.at - at;
                }
            }
            return seconds;
        }
        double toTurn = seconds - at % seconds;
        if (rule.refill() == Rule.Refill.WEIGHTED_WINDOW) {
            double fading = carried * toTurn / seconds;
            return missing <= fading
                    ? seconds * missing / carried
                    : toTurn + seconds * Math.min(1, (missing - fading) / Math.max(1e-9, most() - level - fading));
        }
        return rule.refill() == Rule.Refill.BUCKET ? missing * seconds / rule.amount() : toTurn;
    }
}
