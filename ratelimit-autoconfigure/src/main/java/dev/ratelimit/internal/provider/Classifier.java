package dev.ratelimit.internal.provider;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.Diagnosis.Kind;
import dev.ratelimit.Diagnosis.Reach;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.learning.Statement;
import dev.ratelimit.provider.ProviderType;
import java.time.Duration;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** Says what one error means. Codes outrank structured details, which outrank prose, which outranks the status. */
final class Classifier {

    private static final double MINUTE = 60;
    private static final double HOUR = 3600;
    private static final double DAY = 86_400;
    private static final int LONGEST_CODE = 64;
    private static final Pattern SECRET_LIKE = Pattern.compile("^sk-|^gsk_|(?=[A-Za-z]*\\d)[A-Za-z\\d]{16}");

    private final ProviderType type;
    private final ResponseHead head;
    private final ErrorBody body;
    private final List<Reading> readings;
    private final List<String> codes;
    private final RequestTraits asked;
    private final boolean llm;
    private final String prose;
    private final ErrorBody.@Nullable Reset reset;
    private final @Nullable Double hint;
    private final @Nullable Double limit;
    private final @Nullable Double used;

    Classifier(ProviderType type, RequestTraits asked, ResponseHead head, List<Reading> readings, ErrorBody body) {
        this.asked = asked;
        this.llm = asked.runsModel() || !type.name().equals("auto");
        this.prose = asked.withoutModel(body.prose);
        this.reset = body.reset(head.date());
        this.type = type;
        this.head = head;
        this.body = body;
        this.readings = readings;
        body.code(
                requireNonNullElse(head.headers().first("x-amzn-errortype"), "").split(":", 2)[0]);
        body.code(requireNonNullElse(head.headers().first("rate_limit_type"), ""));
        this.codes =
                body.codes.stream().map(code -> code.toLowerCase(Locale.ROOT)).toList();
        // Anthropic sends Retry-After with successes too, so on a 200 it says nothing of the error inside.
        Double header = head.status() >= 400 ? head.hint() : head.hintInMillis();
        this.hint = header != null
                ? header
                : body.hint != null ? body.hint : says(Markers.SECONDARY_LIMIT) ? (Double) MINUTE : null;
        this.limit = stated(Markers.LIMIT);
        this.used = stated(Markers.USED);
    }

    Verdict verdict() {
        Kind kind = kind();
        boolean proxy = fromProxy();
        String code = body.codes.stream()
                .filter(text -> ResponseHead.isToken(text, LONGEST_CODE)
                        && !SECRET_LIKE.matcher(text).find())
                .min(Comparator.comparing(text -> Character.isDigit(text.charAt(0))))
                .orElse(null);
        Double seconds = hint == null && kind.isRate() ? zonedReset() : hint;
        Duration wait = seconds == null ? null : Duration.ofMillis((long) Math.ceil(seconds * 1000 - 1e-6));
        boolean limited = llm && (kind.isRate() || kind == Kind.LONG_QUOTA);
        return new Verdict(
                new Diagnosis(kind, reach(kind, proxy), head.status(), wait, code, head.requestId(), proxy),
                limited ? withStatedReading() : readings,
                kind == Kind.LONG_QUOTA && refillsSoon(),
                new Statement(
                        kind == Kind.LONG_QUOTA || kind == Kind.BILLING ? backIn() : null,
                        null,
                        kind == Kind.TOKEN_RATE ? inputQuota() : 0),
                head.statedDate());
    }

    private Kind kind() {
        int status = head.status() >= 400 ? head.status() : requireNonNullElse(body.status, 0);
        Kind own = codes.stream()
                .filter(code -> !code.equals(String.valueOf(status)))
                .map(type::kindOf)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
        if (!llm) {
            return own != null ? own : requireNonNullElse(type.kindOf(String.valueOf(status)), plain(status));
        }
        // A conflict is about the state of a resource, even if it speaks of concurrency.
        Kind decisive = own != null || status == 409 ? own : Markers.decisive(codes);
        // A gateway's timeout stays unknown, and a bad request stays bad, whatever name they carry.
        if (decisive != null
                && (own != null || !(decisive == Kind.CAPACITY && (status == 504 || status == 524 || status == 400)))) {
            return decisive;
        }
        Kind family = Markers.family(codes);
        if (isOutOfCredit(status)) {
            return Kind.BILLING;
        }
        Kind byStatus = type.kindOf(String.valueOf(status));
        if (byStatus != null || status == 413) {
            return requireNonNullElse(byStatus, Kind.TOO_LARGE);
        }
        boolean throttled = status == 429
                || (family != null && family.isRate() && status != 503)
                || ((status == 403 || status == 0)
                        && (saysUnasked(Markers.RATE) || codes.contains("insufficient_quota")))
                || (status == 403 && (spent() != null || head.hint() != null));
        if (throttled) {
            return throttle(family != null && family.isRate() ? family : Kind.RATE);
        }
        if (status == 402 || (status < 500 && saysUnasked(Markers.BILLING))) {
            return Kind.BILLING;
        }
        if (status == 500 && says(Markers.CACHE_FULL)) {
            return Kind.CAPACITY;
        }
        if (status != 401 && status != 403 && status != 504 && saysUnasked(Markers.TOO_LARGE)) {
            return Kind.TOO_LARGE;
        }
        if (status == 0) {
            return family != null ? family : says(Markers.CAPACITY) ? Kind.CAPACITY : Kind.PERMANENT;
        }
        return family == Kind.UNKNOWN_OUTCOME ? family : unlessOverruled(byStatus(status), status, family);
    }

    /** Providers send passing troubles as bad requests, and bad requests as server errors. */
    private Kind unlessOverruled(Kind byStatus, int status, @Nullable Kind family) {
        if (status == 500 || status == 502) {
            return Markers.blameTheRequest(codes) && family == null && !says(Markers.PASSING)
                    ? Kind.PERMANENT
                    : byStatus;
        }
        boolean passing = (status == 400 || status == 422 || status == 424) && saysUnasked(Markers.PASSING);
        return !passing ? byStatus : saysUnasked(Markers.CAPACITY) ? Kind.CAPACITY : Kind.TRANSIENT;
    }

    /** Taking a rate limit for an empty account fails calls, and the reverse only delays them. So it must be OpenAI that says so. */
    private boolean isOutOfCredit(int status) {
        boolean coded = codes.contains("insufficient_quota");
        boolean openAi = type.name().endsWith("openai")
                || head.headers().first("openai-organization") != null
                || says(Markers.NAMES_OPENAI);
        return coded
                ? openAi || (status != 429 && status != 0)
                : openAi && status == 429 && says(Markers.PLAN_AND_BILLING);
    }

    /** On an API that runs no model, only the status and the limit headers have a meaning that we know. */
    private Kind plain(int status) {
        return status == 429 || (status == 403 && (spent() != null || hint != null)) ? Kind.RATE : byStatus(status);
    }

    private Kind byStatus(int status) {
        String advice = head.headers().first("x-should-retry");
        return switch (status) {
            case 498, 529 -> Kind.CAPACITY;
            case 503 -> fromProxy() ? Kind.TRANSIENT : Kind.CAPACITY;
            case 504, 524 -> Kind.UNKNOWN_OUTCOME;
            case 408 -> Kind.TRANSIENT;
            case 409 -> "true".equals(advice) ? Kind.TRANSIENT : Kind.PERMANENT;
            case 501, 505 -> Kind.PERMANENT;
            default -> status >= 500 && !"false".equals(advice) ? Kind.TRANSIENT : Kind.PERMANENT;
        };
    }

    /** Tells apart what providers all call a rate limit. */
    private Kind throttle(Kind family) {
        if (limit != null && limit == 0) {
            return Kind.LONG_QUOTA;
        }
        if (!body.violations.isEmpty()) {
            return body.violations.stream()
                    .map(Classifier::violated)
                    .max(Comparator.naturalOrder())
                    .orElse(family);
        }
        Double requested = stated(Markers.REQUESTED);

        if ((limit != null && requested != null && requested > limit) || says(Markers.TOO_LARGE_FOR_PLAN)) {
            return Kind.TOO_LARGE;
        }
        boolean shortWindow = says(Markers.SHORT_WINDOW);
        if (!shortWindow && family == Kind.RATE && says(Markers.BILLING)) {
            return Kind.BILLING;
        }
        Reading spent = spent();
        if (windowIsLong() || (!shortWindow && resetIsFar(spent))) {
            return Kind.LONG_QUOTA;
        }
        if (!shortWindow && says(Markers.CONCURRENCY)) {
            return Kind.CONCURRENCY;
        }
        Kind kind = family != Kind.RATE
                ? family
                : says(Markers.TOKENS) ? Kind.TOKEN_RATE : says(Markers.REQUESTS) ? Kind.REQUEST_RATE : Kind.RATE;
        if (hint != null
                && hint == DAY
                && (kind == Kind.TOKEN_RATE || type.name().equals("azure-openai"))) {
            // Azure's way to say that the request exceeds the whole minute's limit.
            return Kind.TOO_LARGE;
        }
        if (kind == Kind.RATE && spent != null) {
            return spent.unit() == Unit.REQUESTS ? Kind.REQUEST_RATE : Kind.TOKEN_RATE;
        }
        return kind == Kind.RATE && !shortWindow && says(Markers.CAPACITY) ? Kind.CAPACITY : kind;
    }

    private boolean resetIsFar(@Nullable Reading spent) {
        if (spent != null
                && Math.max(requireNonNullElse(spent.window(), 0.0), requireNonNullElse(spent.reset(), 0.0)) > HOUR) {
            return true;
        }
        if (reset != null && !reset.zoned()) {
            // Zones differ by half hours, so a time that is not just ahead in any of them ends no minute's limit.
            return Math.floorMod((long) reset.seconds(), (long) HOUR / 2) > Hold.LONG_SECONDS;
        }
        return reset != null ? reset.seconds() > HOUR : isSpentAtGateway();
    }

    /** Azure API Management answers a rate with 429, and a spent quota with 403 and the time until it is back. */
    private boolean isSpentAtGateway() {
        return head.status() == 403 && hint != null && spent() == null && !says(Markers.RATE);
    }

    private @Nullable Double zonedReset() {
        return reset != null && reset.zoned() ? Values.hint(reset.seconds()) : null;
    }

    /** Seconds until a spent quota is back, if that is known better than from a hint. */
    private @Nullable Double backIn() {
        boolean daily = body.violations.stream()
                .anyMatch(violation -> Json.text(violation.path("quotaId")).contains("PerDay"));
        if (daily || (type.name().equals("gemini") && windowIsLong() && says(Markers.DAY))) {
            ZonedDateTime now = head.date().atZone(ZoneId.of("America/Los_Angeles"));
            return Values.secondsBetween(
                    head.date(),
                    now.toLocalDate().plusDays(1).atStartOfDay(now.getZone()).toInstant());
        }
        Reading spent = spent();
        return zonedReset() != null || spent == null || spent.refill() != Reading.Refill.FIXED
                ? zonedReset()
                : Values.hint(spent.reset());
    }

    /** The window that the text names first is the one that was hit; a later one belongs to a sales pitch. */
    private boolean windowIsLong() {
        Matcher longer = Markers.LONG_WINDOW.matcher(prose);
        Matcher shorter = Markers.SHORT_WINDOW.matcher(prose);
        return longer.find() && (!shorter.find() || longer.start() < shorter.start());
    }

    private static Kind violated(JsonNode violation) {
        String id = Json.text(violation.path("quotaId")).toLowerCase(Locale.ROOT);
        if (Markers.LONG_WINDOW.matcher(id).find()
                || Json.text(violation.path("quotaValue")).equals("0")) {
            return Kind.LONG_QUOTA;
        }
        return id.contains("token") ? Kind.TOKEN_RATE : Kind.REQUEST_RATE;
    }

    private Reach reach(Kind kind, boolean proxy) {
        return switch (kind) {
            case BILLING ->
                proxy || says(Markers.NOT_THE_ACCOUNT)
                        ? Reach.CALL
                        : says(Markers.ONE_MODEL) ? Reach.MODEL : Reach.ACCOUNT;
            case LONG_QUOTA -> proxy || (limit != null && used != null && used < limit) ? Reach.CALL : Reach.MODEL;
            case REQUEST_RATE, TOKEN_RATE, RATE, CONCURRENCY -> Reach.MODEL;
            default -> kind.isOutage() ? Reach.ENDPOINT : Reach.CALL;
        };
    }

    private boolean fromProxy() {
        boolean foreign =
                !body.json && body.text.startsWith("<") && !type.name().equals("auto") && head.requestId() == null;
        return head.status() == 407
                || foreign
                || Markers.EDGE.matcher(body.text).find();
    }

    /** A short hint alone proves nothing: a spent daily quota can come with one. */
    private boolean refillsSoon() {
        Reading spent = spent();
        if (hint != null && hint > MINUTE) {
            return false;
        }
        if (isSpentAtGateway()) {
            return true;
        }
        if (spent != null
                && spent.refill() == Reading.Refill.CONTINUOUS
                && spent.window() != null
                && spent.limit() != null) {
            return spent.unit() == Unit.REQUESTS ? spent.window() / spent.limit() <= MINUTE : hint != null;
        }
        return (hint != null && limit != null && limit > 0 && used != null)
                || (spent != null && spent.reset() != null && spent.reset() <= MINUTE);
    }

    /** The exhausted dimension that takes longest to come back. */
    private @Nullable Reading spent() {
        return readings.stream()
                .filter(reading -> reading.remaining() != null && reading.remaining() == 0)
                .max(Comparator.comparingDouble(reading -> requireNonNullElse(reading.window(), 0.0)))
                .orElse(null);
    }

    /** "Limit 30, Used 30" reports a bucket as well as a header does. */
    private List<Reading> withStatedReading() {
        Matcher router = Markers.CLOCK_MINUTE_USAGE.matcher(prose);
        if (router.find() && readings.isEmpty()) {
            Unit unit = router.group(1).equals("r") ? Unit.REQUESTS : Unit.TOKENS;
            return List.of(new Reading(
                    KnownLimit.label(unit),
                    unit,
                    Reading.Refill.FIXED,
                    MINUTE,
                    Math.max(1, Double.parseDouble(router.group(2))),
                    0.0,
                    head.toClockMinute(),
                    0,
                    false));
        }
        boolean daily = windowIsLong();
        Unit unit = codes.contains("tokens") || says(Markers.TOKENS) ? Unit.TOKENS : Unit.REQUESTS;
        if (limit == null
                || limit < 1
                || used == null
                || !says(daily ? Markers.DAY : Markers.SHORT_WINDOW)
                || readings.stream()
                        .anyMatch(reading -> reading.unit() == unit && Objects.equals(limit, reading.limit()))) {
            return readings;
        }
        List<Reading> all = new ArrayList<>(readings);
        all.add(new Reading(
                "stated",
                unit,
                Reading.Refill.CONTINUOUS,
                daily ? DAY : MINUTE,
                limit,
                Math.max(0, limit - used),
                null,
                0,
                false));
        return List.copyOf(all);
    }

    private double inputQuota() {
        return body.violations.stream()
                .filter(violation -> Json.text(violation.path("quotaId")).contains("InputTokens"))
                .mapToDouble(
                        violation -> requireNonNullElse(Values.number(Json.text(violation.path("quotaValue"))), 0.0))
                .min()
                .orElse(0);
    }

    private boolean says(Pattern pattern) {
        return pattern.matcher(prose).find();
    }

    /** A validation error may repeat any part of the request, so words that the request holds decide nothing. */
    private boolean saysUnasked(Pattern pattern) {
        Matcher found = pattern.matcher(prose);
        return found.find() && !asked.holds(found.group(pattern == Markers.BILLING ? 1 : 0));
    }

    private @Nullable Double stated(Pattern pattern) {
        Matcher matcher = pattern.matcher(prose);
        return matcher.find() ? Values.number(matcher.group(1).replace(",", "")) : null;
    }
}
