package dev.ratelimit.testkit;

/**
 * The limits of each key and model; 0 means none.
 *
 * @param filled the share of each bucket that is there at the start
 * @param burstSeconds how many seconds of the request rate may come at once, which no header shows
 * @param clockMinute whether the limits reset on the clock minute instead of refilling steadily
 * @param neighbour the share of the refill that an unseen client takes
 * @param chargesOutputCap whether {@code max_tokens} counts against the token limit
 */
public record Quota(
        long requestsPerMinute,
        long tokensPerMinute,
        int concurrent,
        double filled,
        double burstSeconds,
        boolean clockMinute,
        double neighbour,
        boolean chargesOutputCap) {

    public static Quota perMinute(long requests, long tokens) {
        return new Quota(requests, tokens, 0, 1, 0, false, 0, false);
    }

    public static Quota unlimited() {
        return perMinute(0, 0);
    }

    public Quota withConcurrent(int calls) {
        return new Quota(
                requestsPerMinute,
                tokensPerMinute,
                calls,
                filled,
                burstSeconds,
                clockMinute,
                neighbour,
                chargesOutputCap);
    }

    public Quota withFilled(double share) {
        return new Quota(
                requestsPerMinute,
                tokensPerMinute,
                concurrent,
                share,
                burstSeconds,
                clockMinute,
                neighbour,
                chargesOutputCap);
    }

    public Quota withBurstSeconds(double seconds) {
        return new Quota(
                requestsPerMinute,
                tokensPerMinute,
                concurrent,
                filled,
                seconds,
                clockMinute,
                neighbour,
                chargesOutputCap);
    }

    public Quota onClockMinute() {
        return new Quota(
                requestsPerMinute,
                tokensPerMinute,
                concurrent,
                filled,
                burstSeconds,
                true,
                neighbour,
                chargesOutputCap);
    }

    public Quota withNeighbour(double share) {
        return new Quota(
                requestsPerMinute,
                tokensPerMinute,
                concurrent,
                filled,
                burstSeconds,
                clockMinute,
                share,
                chargesOutputCap);
    }

    public Quota chargingOutputCap() {
        return new Quota(
                requestsPerMinute, tokensPerMinute, concurrent, filled, burstSeconds, clockMinute, neighbour, true);
    }
}
