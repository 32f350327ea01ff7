package dev.ratelimit.testkit;

import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** The limits of each key and model. Immutable: each method returns a changed copy. */
public final class Quota {

    private static final Duration MINUTE = Duration.ofMinutes(1);

    private final long requestsPerMinute;
    private final long tokensPerMinute;
    private List<Rule> more = List.of();
    private double burstSeconds;
    private boolean clockMinute;
    int concurrent;
    double filled = 1;
    double neighbour;
    double shedding;
    boolean chargesOutputCap;

    private Quota(long requestsPerMinute, long tokensPerMinute) {
        this.requestsPerMinute = requestsPerMinute;
        this.tokensPerMinute = tokensPerMinute;
    }

    /** Two buckets that headers report; 0 means none. */
    public static Quota perMinute(long requests, long tokens) {
        return new Quota(requests, tokens);
    }

    public static Quota unlimited() {
        return perMinute(0, 0);
    }

    public Quota with(Rule rule) {
        return copy(quota ->
                quota.more = Stream.concat(more.stream(), Stream.of(rule)).toList());
    }

    public Quota withConcurrent(int calls) {
        return copy(quota -> quota.concurrent = calls);
    }

    /** The share of each reported limit that is there at the start. */
    public Quota withFilled(double share) {
        return copy(quota -> quota.filled = share);
    }

    /** How many seconds of the request rate may come at once, which no header shows. */
    public Quota withBurstSeconds(double seconds) {
        return copy(quota -> quota.burstSeconds = seconds);
    }

    /** The two limits reset on the clock minute instead of refilling steadily. */
    public Quota onClockMinute() {
        return copy(quota -> quota.clockMinute = true);
    }

    /** The share of every limit that an unseen client takes, evenly over time. */
    public Quota withNeighbour(double share) {
        return copy(quota -> quota.neighbour = share);
    }

    /** The share of requests that are refused at random, as on shared capacity. */
    public Quota withShedding(double share) {
        return copy(quota -> quota.shedding = share);
    }

    /** Counts {@code max_tokens} against the token limit. */
    public Quota chargingOutputCap() {
        return copy(quota -> quota.chargesOutputCap = true);
    }

    public long requestsPerMinute() {
        return requestsPerMinute;
    }

    public long tokensPerMinute() {
        return tokensPerMinute;
    }

    List<Rule> rules() {
        Rule.Refill refill = clockMinute ? Rule.Refill.CLOCK_WINDOW : Rule.Refill.BUCKET;
        Rule burst = Rule.of(
                        Rule.Counts.REQUESTS,
                        Rule.Refill.BUCKET,
                        burstSeconds > 0 ? (double) requestsPerMinute : 0,
                        MINUTE)
                .holding(Math.max(1, requestsPerMinute / 60.0 * burstSeconds))
                .hidden();
        return Stream.concat(
                        Stream.of(
                                Rule.of(Rule.Counts.REQUESTS, refill, (double) requestsPerMinute, MINUTE),
                                Rule.of(Rule.Counts.INPUT_TOKENS, refill, (double) tokensPerMinute, MINUTE),
                                burst),
                        more.stream())
                .filter(rule -> rule.amount() > 0)
                .toList();
    }

    private Quota copy(Consumer<Quota> change) {
        Quota copy = new Quota(requestsPerMinute, tokensPerMinute);
        copy.more = more;
        copy.burstSeconds = burstSeconds;
        copy.clockMinute = clockMinute;
        copy.concurrent = concurrent;
        copy.filled = filled;
        copy.neighbour = neighbour;
        copy.shedding = shedding;
        copy.chargesOutputCap = chargesOutputCap;
        change.accept(copy);
        return copy;
    }

    @Override
    public String toString() {
        return rules() + " concurrent=" + concurrent + " filled=" + filled + " neighbour=" + neighbour + " shedding="
                + shedding;
    }
}
