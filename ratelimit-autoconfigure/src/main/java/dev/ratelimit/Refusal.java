package dev.ratelimit;

import java.io.Serializable;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * Why the starter stopped a call from waiting.
 *
 * @param reason the cause
 * @param retryAt the earliest time worth trying again, absent when nobody knows
 * @param source where that time comes from
 * @param zone where a day of that time is named
 */
public record Refusal(Reason reason, @Nullable Instant retryAt, TimeSource source, ZoneId zone)
        implements Serializable {

    /** A refusal that names days in UTC. */
    public Refusal(Reason reason, @Nullable Instant retryAt, TimeSource source) {
        this(reason, retryAt, source, ZoneOffset.UTC);
    }

    /** The cause of a refusal. */
    public enum Reason {
        /** The deadline passed, or a known wait would pass it. */
        DEADLINE,
        /** The scope has made, or is told it will make, no progress for too long. */
        NO_PROGRESS,
        BILLING,
        /** A long quota of the provider's is spent, or a cap on the whole application. */
        QUOTA,
        /** A bound on waiting calls, their bytes or the number of scopes was reached. */
        QUEUE_FULL,
        /** A newer call with the same key took its place. */
        SUPERSEDED,
        /** It was cancelled by key. */
        CANCELLED,
        SHUTDOWN,
        /** Its tenant has spent a cap that does not come back in time. */
        TENANT_LIMIT
    }

    /** A refusal with no known retry time. */
    public static Refusal of(Reason reason) {
        return new Refusal(reason, null, TimeSource.UNKNOWN);
    }

    /** A sentence for end users. It names a time only when the provider or a tenant's cap gives one, and beyond two days a date. */
    public String userMessage(Instant now) {
        return switch (reason) {
            case SUPERSEDED, CANCELLED -> "The request was cancelled.";
            case TENANT_LIMIT ->
                "You have reached your usage limit. Please try again "
                        + (retryAt == null ? "later" : roughly(now, retryAt)) + ".";
            case BILLING -> "The AI service is not available right now.";
            default ->
                "The AI service is busy. Please try again "
                        + (retryAt != null && source == TimeSource.PROVIDER ? roughly(now, retryAt) : "later")
                        + ".";
        };
    }

    private String roughly(Instant now, Instant then) {
        long seconds = Duration.between(now, then).toSeconds();
        if (seconds > Duration.ofDays(2).toSeconds()) {
            return "on " + DateTimeFormatter.ofPattern("d MMMM", Locale.ENGLISH).format(then.atZone(zone));
        }
        if (seconds < 45) {
            return seconds < 10 ? "in a few seconds" : "in less than a minute";
        }
        if (seconds < 90) {
            return "in about a minute";
        }
        return seconds < 5400
                ? "in about " + Math.round(seconds / 60.0) + " minutes"
                : "in about " + Math.round(seconds / 3600.0) + " hours";
    }
}
