package dev.ratelimit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** An outcome as form-encoded text, so that it can ride on any client's response. */
final class OutcomeHeader {

    private OutcomeHeader() {}

    static String write(CallOutcome outcome) {
        StringJoiner text = new StringJoiner("&");
        BiConsumer<String, @Nullable Object> put = (name, value) -> {
            if (value != null) {
                text.add(name + "=" + URLEncoder.encode(value.toString(), UTF_8));
            }
        };
        put.accept("result", outcome.result());
        put.accept("provider", outcome.scope().provider());
        put.accept("account", outcome.scope().account());
        put.accept("model", outcome.scope().model());
        put.accept("endpoint", outcome.endpoint());
        put.accept("attempts", outcome.attempts());
        put.accept("waited", outcome.waited());
        put.accept("fallback", outcome.fallback());
        put.accept("client-may-retry", outcome.clientMayRetry() ? true : null);
        Diagnosis diagnosis = outcome.diagnosis();
        if (diagnosis != null) {
            put.accept("kind", diagnosis.kind());
            put.accept("reach", diagnosis.reach());
            put.accept("status", diagnosis.status());
            put.accept("hint", diagnosis.hint());
            put.accept("code", diagnosis.code());
            put.accept("request-id", diagnosis.requestId());
            put.accept("proxy", diagnosis.fromProxy());
        }
        Refusal refusal = outcome.refusal();
        if (refusal != null) {
            put.accept("reason", refusal.reason());
            put.accept("retry-at", refusal.retryAt());
            put.accept("source", refusal.source());
            put.accept("zone", refusal.zone().equals(ZoneOffset.UTC) ? null : refusal.zone());
        }
        return text.toString();
    }

    static Optional<CallOutcome> read(String header) {
        try {
            Map<String, String> values = new HashMap<>();
            for (String pair : header.split("&", -1)) {
                String[] parts = pair.split("=", 2);
                values.put(parts[0], parts.length == 2 ? URLDecoder.decode(parts[1], UTF_8) : "");
            }
            return Optional.of(outcome(values));
        } catch (IllegalArgumentException | DateTimeException notOurs) {
            return Optional.empty();
        }
    }

    private static CallOutcome outcome(Map<String, String> values) {
        UnaryOperator<String> text = name -> values.getOrDefault(name, "");
        Diagnosis diagnosis = optional(
                values.get("kind"),
                kind -> new Diagnosis(
                        Diagnosis.Kind.valueOf(kind),
                        Diagnosis.Reach.valueOf(text.apply("reach")),
                        optional(values.get("status"), Integer::valueOf),
                        optional(values.get("hint"), Duration::parse),
                        values.get("code"),
                        values.get("request-id"),
                        Boolean.parseBoolean(text.apply("proxy"))));
        Refusal refusal = optional(
                values.get("reason"),
                reason -> new Refusal(
                        Refusal.Reason.valueOf(reason),
                        optional(values.get("retry-at"), Instant::parse),
                        TimeSource.valueOf(text.apply("source")),
                        ZoneId.of(values.getOrDefault("zone", "Z"))));
        return new CallOutcome(
                CallOutcome.Result.valueOf(text.apply("result")),
                new Scope(text.apply("provider"), text.apply("account"), text.apply("model")),
                text.apply("endpoint"),
                Integer.parseInt(text.apply("attempts")),
                Duration.parse(text.apply("waited")),
                diagnosis,
                refusal,
                optional(values.get("fallback"), CallOutcome.FallbackCause::valueOf),
                values.containsKey("client-may-retry"));
    }

    private static <T> @Nullable T optional(@Nullable String value, Function<String, T> parse) {
        return value == null ? null : parse.apply(value);
    }
}
