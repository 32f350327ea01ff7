package dev.ratelimit;

import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.temporal.TemporalAdjusters;

/** What a cap counts over: a day, week or month of the calendar in {@code ratelimit.time-zone}, or a duration. Immutable. */
public final class CapPeriod {
    private static final Duration LONGEST_PACED = Duration.ofMinutes(1);
    private static final Duration LONGEST = Duration.ofDays(366);
    private static final Duration USUAL_BURST = Duration.ofSeconds(1);

    public static final CapPeriod DAY = new CapPeriod("day", Duration.ofDays(1), USUAL_BURST);

    /** From Monday. */
    public static final CapPeriod WEEK = new CapPeriod("week", Duration.ofDays(7), USUAL_BURST);

    public static final CapPeriod MONTH = new CapPeriod("month", Duration.ofDays(31), USUAL_BURST);

    private final String name;
    private final Duration length;
    private final Duration burst;

    private CapPeriod(String name, Duration length, Duration burst) {
        this.name = name;
        this.length = length;
        this.burst = burst;
    }

    /** Up to a minute, a cap is paced evenly. A longer one runs from the first call, and comes back all at once. */
    public static CapPeriod of(Duration length) {
        if (length.toMillis() < 1 || length.compareTo(LONGEST) > 0) {
            throw new IllegalArgumentException("A period must be between 1ms and a year");
        }
        return new CapPeriod(length.toString(), length, USUAL_BURST);
    }

    /** Lets this much of a paced cap go at once, in place of one second's. */
    public CapPeriod withBurst(Duration atOnce) {
        return isPaced() ? new CapPeriod(name, length, atOnce) : this;
    }

    /** {@code day}, {@code week}, {@code month}, or the duration as in {@code PT1H}. */
    public String name() {
        return name;
    }

    /** For the calendar's periods, the days of the longest one. */
    public Duration length() {
        return length;
    }

    public Duration burst() {
        return burst;
    }

    public boolean isPaced() {
        return length.compareTo(LONGEST_PACED) <= 0;
    }

    /** When the period that runs now ends. A duration's periods follow each other from {@code first}. */
    public Instant endAfter(Instant now, Instant first, ZoneId zone) {
        LocalDate today = LocalDate.ofInstant(now, zone);
        LocalDate next = switch (name) {
            case "day" -> today.plusDays(1);
            case "week" -> today.with(TemporalAdjusters.next(DayOfWeek.MONDAY));
            case "month" -> today.withDayOfMonth(1).plusMonths(1);
            default -> null;
        };
        return next != null
                ? next.atStartOfDay(zone).toInstant()
                : first.plus(
                        length.multipliedBy(1 + Duration.between(first, now).toMillis() / length.toMillis()));
    }

    @Override
    public String toString() {
        return name;
    }
}
