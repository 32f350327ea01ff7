package dev.ratelimit.testkit;

import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.PriorityQueue;
import org.jspecify.annotations.Nullable;

/** The provider's side of one quota. It has no clock of its own, so it also serves tests on a virtual one. */
class Enforcer {

    /**
     * A decision.
     *
     * @param refusal the 429's body; null if the call is accepted
     * @param fitsIn the true seconds until a refused call would fit
     */
    public record Ruling(
            Map<String, String> headers, @Nullable String refusal, double fitsIn) {}

    private final Dialect dialect;
    private final PriorityQueue<Double> running = new PriorityQueue<>();
    private Quota quota;
    private double requests;
    private double tokens;
    private double burst;
    private double at;

    /** Times are seconds since the epoch. */
    Enforcer(Dialect dialect, Quota quota, double now) {
        this.dialect = dialect;
        this.quota = quota;
        this.requests = (double) quota.requestsPerMinute() * quota.filled();
        this.tokens = (double) quota.tokensPerMinute() * quota.filled();
        this.burst = burstSize();
        this.at = now;
    }

    public synchronized void change(Quota changed, double now) {
        refill(now);
        quota = changed;
    }

    private double burstSize() {
        return Math.max(1, quota.requestsPerMinute() / 60.0 * quota.burstSeconds());
    }

    private void refill(double now) {
        double minutes = Math.max(0, now - at) / 60;
        double gained = quota.clockMinute()
                ? Math.max(0, Math.floor(now / 60) - Math.floor(at / 60))
                : minutes * (1 - quota.neighbour());
        requests = Math.min((double) quota.requestsPerMinute(), requests + gained * quota.requestsPerMinute());
        tokens = Math.min((double) quota.tokensPerMinute(), tokens + gained * quota.tokensPerMinute());
        burst = Math.min(burstSize(), burst + minutes * quota.requestsPerMinute());
        at = Math.max(at, now);
    }

    /** Charges a call that will run for {@code seconds}, or refuses it at no charge. */
    public synchronized Ruling admit(long inputTokens, long outputCap, double seconds, double now) {
        refill(now);
        while (!running.isEmpty() && running.element() <= now) {
            running.remove();
        }
        if (quota.concurrent() > 0 && running.size() >= quota.concurrent()) {
            return refuse("concurrent connections", "concurrency", running.element() - now, false);
        }
        long cost = inputTokens + (quota.chargesOutputCap() ? outputCap : 0);
        double forRequest = Math.max(
                until(1 - requests, quota.requestsPerMinute()),
                quota.burstSeconds() > 0 && burst < 1 ? (1 - burst) * 60 / quota.requestsPerMinute() : 0);
        double forTokens = until(cost - tokens, quota.tokensPerMinute());
        if (forRequest > 0 || forTokens > 0) {
            String what = forTokens > forRequest ? "tokens" : "requests";
            return refuse(what + " per minute", what, Math.max(forRequest, forTokens), true);
        }
        requests--;
        burst--;
        tokens -= (double) cost;
        if (quota.concurrent() > 0) {
            running.add(now + seconds);
        }
        return new Ruling(headers(), null, 0);
    }

    private double until(double missing, long perMinute) {
        return perMinute == 0 || missing <= 1e-9 ? 0 : quota.clockMinute() ? 60 - at % 60 : missing * 60 / perMinute;
    }

    private Ruling refuse(String limit, String type, double seconds, boolean hinted) {
        Map<String, String> headers = headers();
        if (dialect == Dialect.SILENT) {
            return new Ruling(headers, "{\"error\":{\"message\":\"Try later.\"}}", seconds);
        }
        if (hinted) {
            headers.put("retry-after", Long.toString((long) Math.ceil(seconds)));
        }
        boolean openAi = dialect == Dialect.OPENAI && hinted;
        return new Ruling(
                headers,
                Fault.error(
                        openAi ? type : "rate_limit_error",
                        "rate_limit_exceeded",
                        "The limit on " + limit + " was reached."),
                seconds);
    }

    private Map<String, String> headers() {
        Map<String, String> headers = new LinkedHashMap<>();
        headers.put(
                "date",
                DateTimeFormatter.RFC_1123_DATE_TIME.format(
                        Instant.ofEpochSecond((long) at).atOffset(ZoneOffset.UTC)));
        report(headers, "requests", quota.requestsPerMinute(), requests);
        report(headers, "tokens", quota.tokensPerMinute(), tokens);
        return headers;
    }

    private void report(Map<String, String> headers, String unit, long limit, double level) {
        if (limit == 0 || dialect == Dialect.SILENT) {
            return;
        }
        double reset = until(limit - level, limit);
        if (dialect == Dialect.OPENAI) {
            headers.put("x-ratelimit-limit-" + unit, Long.toString(limit));
            headers.put("x-ratelimit-remaining-" + unit, Long.toString((long) level));
            headers.put("x-ratelimit-reset-" + unit, (long) Math.ceil(reset * 1000) + "ms");
        } else {
            boolean counted = unit.equals("requests");
            String prefix = "anthropic-ratelimit-" + (counted ? unit : "input-tokens");
            headers.put(prefix + "-limit", Long.toString(limit));
            headers.put(prefix + "-remaining", Long.toString(counted ? (long) level : Math.round(level / 1000) * 1000));
            headers.put(
                    prefix + "-reset",
                    Instant.ofEpochSecond((long) (at + reset)).toString());
        }
    }
}
