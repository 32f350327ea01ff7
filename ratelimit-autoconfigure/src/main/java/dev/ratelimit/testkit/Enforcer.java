package dev.ratelimit.testkit;

import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The provider's side of one quota. It has no clock of its own, so it also serves tests on a virtual one. */
class Enforcer {

    /** A request: its tokens, its {@code max_tokens}, what it will generate, and how long that takes. */
    public record Ask(long input, long outputCap, long output, double seconds) {}

    /** A decision; {@code refusal} is the 429's body, or null if the call is accepted. */
    public record Ruling(
            Map<String, String> headers, @Nullable String refusal) {}

    /** Output is charged in so many parts while it is generated. */
    private static final int INSTALMENTS = 10;

    private final Dialect dialect;
    private final Queue<Double> running = new PriorityQueue<>();
    private final SplittableRandom random;
    private Quota quota;
    private List<Allowance> allowances;
    private double now;

    /** Times are seconds since the epoch. */
    Enforcer(Dialect dialect, Quota quota, double start) {
        this.dialect = dialect;
        this.quota = quota;
        this.now = start;
        this.random = new SplittableRandom(Double.doubleToLongBits(start));
        this.allowances = quota.rules().stream()
                .map(rule -> new Allowance(
                        rule, quota.neighbour, rule.capacity() * (rule.stated() ? quota.filled : 1), start))
                .toList();
    }

    /** What is left of each limit stays. */
    public synchronized void change(Quota changed, double time) {
        advance(time);
        List<Allowance> before = allowances;
        quota = changed;
        allowances = changed.rules().stream()
                .map(rule -> new Allowance(
                        rule,
                        changed.neighbour,
                        before.stream()
                                .filter(old -> old.rule.counts() == rule.counts() && old.rule.stated() == rule.stated())
                                .mapToDouble(Allowance::level)
                                .findFirst()
                                .orElse(rule.capacity()),
                        now))
                .toList();
    }

    private void advance(double time) {
        now = Math.max(now, time);
        allowances.forEach(allowance -> allowance.advance(now));
        while (!running.isEmpty() && running.element() <= now) {
            running.remove();
        }
    }

    /** Whether a client that never overdraws could send this now. */
    public synchronized boolean fits(Ask ask, double time) {
        advance(time);
        return !isFull()
                && allowances.stream().allMatch(allowance -> allowance.level() >= cost(allowance.rule, ask) - 1e-9);
    }

    /** Charges a call whole and at once, as such a client would count it. */
    public synchronized void take(Ask ask) {
        charge(ask, 0);
    }

    /** Charges a call, or refuses it. */
    public synchronized Ruling admit(Ask ask, double time) {
        advance(time);
        if (random.nextDouble() < quota.shedding) {
            return refuse(null, 0);
        }
        if (isFull()) {
            return refuse(null, -1);
        }
        ToDoubleFunction<Allowance> wait = allowance ->
                allowance.until(allowance.rule.counts() == Rule.Counts.OUTPUT_TOKENS ? 1 : cost(allowance.rule, ask));
        Allowance spent = allowances.stream()
                .filter(allowance -> wait.applyAsDouble(allowance) > 0)
                .max(Comparator.comparingDouble(wait))
                .orElse(null);
        if (spent != null) {
            return refuse(spent.rule, wait.applyAsDouble(spent));
        }
        charge(ask, ask.seconds);
        return new Ruling(headers(), null);
    }

    private boolean isFull() {
        return quota.concurrent > 0 && running.size() >= quota.concurrent;
    }

    private double cost(Rule rule, Ask ask) {
        return (double)
                switch (rule.counts()) {
                    case REQUESTS, ALL_REQUESTS -> 1;
                    case INPUT_TOKENS -> ask.input + (quota.chargesOutputCap ? ask.outputCap : 0);
                    case OUTPUT_TOKENS -> ask.output;
                    case RESERVED_TOKENS -> ask.input + ask.outputCap;
                };
    }

    private void charge(Ask ask, double generationSeconds) {
        for (Allowance allowance : allowances) {
            double cost = cost(allowance.rule, ask);
            if (allowance.rule.counts() == Rule.Counts.OUTPUT_TOKENS) {
                IntStream.rangeClosed(1, INSTALMENTS)
                        .forEach(part ->
                                allowance.charge(cost / INSTALMENTS, now + generationSeconds * part / INSTALMENTS));
            } else {
                allowance.charge(cost, now);
            }
            if (allowance.rule.counts() == Rule.Counts.RESERVED_TOKENS) {
                allowance.charge((double) (ask.output - ask.outputCap), now + ask.seconds);
            }
        }
        if (quota.concurrent > 0) {
            running.add(now + ask.seconds);
        }
    }

    /** With no rule it is for concurrency if {@code seconds} is negative, and else for no reason. */
    private Ruling refuse(@Nullable Rule rule, double seconds) {
        allowances.stream()
                .filter(allowance -> allowance.rule.counts() == Rule.Counts.ALL_REQUESTS)
                .forEach(allowance -> allowance.charge(1, now));
        Map<String, String> headers = headers();
        String unit = rule == null ? "" : unit(rule).endsWith("tokens") ? "tokens" : "requests";
        if (rule != null && (dialect == Dialect.OPENAI || dialect == Dialect.ANTHROPIC)) {
            headers.put("retry-after", Long.toString((long) Math.ceil(seconds)));
        }
        if (dialect == Dialect.BEDROCK) {
            headers.put("x-amzn-errortype", "ThrottlingException");
        }
        String words = rule != null
                ? "The limit on " + unit + " per minute was reached."
                : seconds < 0 ? "The limit on concurrent connections was reached." : "Try later.";
        return new Ruling(
                headers,
                switch (dialect) {
                    case OPENAI, ANTHROPIC ->
                        Fault.error(
                                dialect == Dialect.OPENAI && rule != null ? unit : "rate_limit_error",
                                "rate_limit_exceeded",
                                words);
                    case BEDROCK ->
                        "{\"message\":\"Too many " + (rule == null ? "requests" : unit) + ", please wait.\"}";
                    case GEMINI ->
                        "{\"error\":{\"code\":429,\"status\":\"RESOURCE_EXHAUSTED\""
                                + (rule == null
                                        ? ""
                                        : String.format(
                                                Locale.ROOT,
                                                ",\"details\":[{\"violations\":[{\"quotaId\":\"%sPerMinute\",\"quotaValue\":\"%.0f\"}]},{\"retryDelay\":\"%.3fs\"}]",
                                                unit,
                                                rule.amount()
                                                        * 60_000
                                                        / rule.window().toMillis(),
                                                seconds))
                                + "}}";
                    case MISTRAL, SILENT -> "{\"error\":{\"message\":\"Try later.\"}}";
                });
    }

    private static String unit(Rule rule) {
        return switch (rule.counts()) {
            case REQUESTS, ALL_REQUESTS -> "requests";
            case INPUT_TOKENS, RESERVED_TOKENS -> "tokens";
            case OUTPUT_TOKENS -> "output-tokens";
        };
    }

    private Map<String, String> headers() {
        Map<String, String> headers = new LinkedHashMap<>();
        headers.put(
                "date",
                DateTimeFormatter.RFC_1123_DATE_TIME.format(
                        Instant.ofEpochSecond((long) now).atOffset(ZoneOffset.UTC)));
        allowances.stream()
                .filter(allowance -> allowance.rule.stated())
                .forEach(allowance -> report(headers, allowance));
        return headers;
    }

    private void report(Map<String, String> headers, Allowance allowance) {
        String unit = unit(allowance.rule);
        String limit = Long.toString((long) allowance.rule.amount());
        long left = (long) Math.max(0, allowance.level());
        double reset = allowance.until(allowance.rule.amount());
        switch (dialect) {
            case OPENAI, MISTRAL -> {
                String suffix = dialect == Dialect.OPENAI ? unit : unit.replace("requests", "req") + "-minute";
                headers.put("x-ratelimit-limit-" + suffix, limit);
                headers.put("x-ratelimit-remaining-" + suffix, Long.toString(left));
                if (dialect == Dialect.OPENAI) {
                    headers.put("x-ratelimit-reset-" + suffix, (long) Math.ceil(reset * 1000 - 1e-3) + "ms");
                }
            }
            case ANTHROPIC -> {
                String prefix = "anthropic-ratelimit-" + (unit.equals("tokens") ? "input-tokens" : unit);
                headers.put(prefix + "-limit", limit);
                headers.put(
                        prefix + "-remaining",
                        Long.toString(unit.equals("requests") ? left : Math.round(left / 1000.0) * 1000));
                headers.put(
                        prefix + "-reset",
                        Instant.ofEpochSecond((long) (now + reset)).toString());
            }
            case GEMINI, BEDROCK, SILENT -> {}
        }
    }
}
