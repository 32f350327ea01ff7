package dev.ratelimit.internal.provider;

import dev.ratelimit.Diagnosis.Kind;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The error codes and phrases that mean the same at every provider. All are matched in lower case. */
final class Markers {

    private record Rule(Pattern pattern, Kind kind) {
        Rule(Kind kind, String pattern) {
            this(Pattern.compile(pattern), kind);
        }
    }

    /** Codes that settle the class, whatever the status and the prose say. */
    private static final List<Rule> DECISIVE_CODES = List.of(
            new Rule(Kind.CONCURRENCY, ".*in_flight_budget.*|max_parallel_requests|.*concurren.*"),
            new Rule(
                    Kind.BILLING,
                    "insufficient_(balance|credits?|funds)|credit_balance.*|(.*_)?spend_.*|billing_.*|organization_usage_limit.*|payment_required|blocked_api_access|budget_exceeded"),
            new Rule(Kind.LONG_QUOTA, "usage_limit_reached|.*(per_day|daily).*"),
            new Rule(
                    Kind.TOO_LARGE,
                    "context_(length|window)_exceeded|exceed_context_size_error|request_too_large|too_many_tokens|string_above_max_length"),
            new Rule(
                    Kind.CAPACITY,
                    ".*overloaded.*|.*capacity.*|queue_exceeded|(resource_|service_?)?unavailable(_error|exception)?|modelnotreadyexception"));

    /** Codes that give the family; the rest of the error says which member. */
    private static final List<Rule> FAMILY_CODES = List.of(
            new Rule(Kind.TOKEN_RATE, "tokens|token_quota_exceeded|too_many_tokens_error|dynamic_token_limited"),
            new Rule(Kind.REQUEST_RATE, "requests|request_quota_exceeded|dynamic_request_limited|slow_down"),
            new Rule(Kind.RATE, "rate_?limit.*|throttl.*|resource_exhausted|too_many_requests.*|quota-exceeded"),
            new Rule(Kind.UNKNOWN_OUTCOME, "timeout_error|deadline_exceeded|modeltimeoutexception"),
            new Rule(Kind.TRANSIENT, "api_error|server_error|internal.*|modelstreamerrorexception"));

    /** Only near the start and before any quote, since a validation error may repeat the user's own words. */
    static final Pattern BILLING = Pattern.compile(
            "(?m)^[^\"'`\\n]{0,160}?(credit balance|(insufficient|not enough|out of|no remaining) (credits?|balance|funds)|credits? (are|is|have been) (depleted|exhausted)|used all available credits|(requires|purchase) more credits|spend(ing)? (limit|cap)|reached your (specified )?(workspace )?api usage limit|(crossed|exceeded|over) ?budget|budget (has been |is )?exceeded)");

    /** No credit at OpenAI. Google and Alibaba use the same sentence or code for a limit per minute. */
    static final Pattern PLAN_AND_BILLING = Pattern.compile("exceeded your current quota|insufficient_quota");

    static final Pattern NAMES_OPENAI = Pattern.compile("(platform|developers)\\.openai\\.com");

    /** A gateway's budget for one model. */
    static final Pattern ONE_MODEL = Pattern.compile("budget for model");

    /** A plan that excludes prompts of this size, which is sent as a rate limit. */
    static final Pattern TOO_LARGE_FOR_PLAN = Pattern.compile(
            "request too large|(required|not (yet )?available) for (long|1m)[ -]context|long[ -]context[a-z ]{0,24}(not (yet )?available|requires?)");

    /** GitHub asks for a minute's wait after this, unless it names another. */
    static final Pattern SECONDARY_LIMIT = Pattern.compile("secondary rate limit");

    /** LiteLLM's router, which counts by the clock minute. */
    static final Pattern CLOCK_MINUTE_USAGE = Pattern.compile("\\b([rt])pm limit=(\\d{1,15})[,.] current usage=");

    /** A smaller request would pass, or the budget is one end user's or one upstream's behind a gateway. */
    static final Pattern NOT_THE_ACCOUNT = Pattern.compile(
            "fewer max_tokens|can only afford|prompt tokens limit|end user|tag=|crossed budget|litellm\\.\\w+error");

    static final Pattern TOO_LARGE = Pattern.compile(
            "context[ _]?(length|window|size)|(prompt|input|request) (is )?too (long|large)|input tokens? (count )?(exceed|\\(\\d)|maximum (prompt length|number of tokens)|too many (input )?tokens(:|\\.|$)");
    static final Pattern SHORT_WINDOW = Pattern.compile(
            "(per|/)[ _-]?(min(ute)?|sec(ond)?)s?(?![a-z])|(?<![a-z])[io]?[rt]p[ms](?![a-z])|per [1-9]\\d?s\\b");
    /** "In 5 hours" is a wait, and "for 5 hours" a window. */
    static final Pattern LONG_WINDOW = Pattern.compile(
            "(per|/)[ _-]?(hour|day|week|month)|(?<![a-z])[rt]p[dh](?![a-z])|hourly|daily|weekly|monthly|session usage limit|per (3600|86400)s\\b"
                    + "|(for|per|every|last|past|this|rolling) (\\d{1,3} ?)?(hour|day|week|month)s?\\b|\\d[ _-]?(h|hr|hour|day|week)[ _-](usage |rolling )?(limit|quota|window|cap)");

    static final Pattern DAY = Pattern.compile("(per|/)[ _-]?day|(?<![a-z])[rt]pd(?![a-z])|daily");
    static final Pattern CONCURRENCY = Pattern.compile("concurren|parallel|in.flight|simultaneous");
    static final Pattern TOKENS = Pattern.compile(
            "token rate|minute\\w{0,12}tokens|tokens?[ _](per|count|/)|too many tokens|(?<![a-z])[io]?tp[mdh](?![a-z])|limit type: tokens|token.limit|allocated quota");
    static final Pattern REQUESTS = Pattern.compile(
            "call rate|(requests?|calls)[ _](per|/)|(?<![a-z])rp[smdh](?![a-z])|too many requests, please wait|limit type: requests|models-per-");
    static final Pattern CAPACITY = Pattern.compile(
            "capacity|overload|high (demand|traffic|load)|temporarily unable|upstream|first token|server (is )?busy|resource unavailable|^resource exhausted|no deployments available");
    /** llama.cpp's parallel calls share one cache, and have filled it. A prompt that is too long by itself gets a 400. */
    static final Pattern CACHE_FULL = Pattern.compile("context size has been exceeded");

    /** The provider says that the same request may succeed later. */
    static final Pattern PASSING = Pattern.compile(
            "(try again|retry) (later|shortly|in a|after)|temporarily unavailable|(is|are) (currently )?overloaded|server (is )?busy|internal (server )?error");

    private static final Pattern REQUESTS_FAULT = Pattern.compile(
            "invalid_(request(_error)?|argument|api_key)|authentication_error|permission_(error|denied)|model_not_found|not_found_error|content_(filter|policy_violation)|validation_?(error|exception)");

    static final Pattern RATE = Pattern.compile("rate.?limit|too many requests|throttl");
    static final Pattern EDGE =
            Pattern.compile("cloudflare|nginx|squid|envoy|varnish|upstream connect error|error code: 10\\d\\d");

    static final Pattern LIMIT = Pattern.compile("\\blimit(?:ed)?(?::| of| to)? (\\d[\\d,]{0,18})");
    static final Pattern USED = Pattern.compile("\\bused:? (\\d[\\d,]{0,18})");
    static final Pattern REQUESTED = Pattern.compile("\\brequested:? ~?(\\d[\\d,]{0,18})");

    private Markers() {}

    static @Nullable Kind decisive(List<String> codes) {
        return first(DECISIVE_CODES, codes);
    }

    static boolean blameTheRequest(List<String> codes) {
        return codes.stream().anyMatch(REQUESTS_FAULT.asMatchPredicate());
    }

    static @Nullable Kind family(List<String> codes) {
        return first(FAMILY_CODES, codes);
    }

    private static @Nullable Kind first(List<Rule> rules, List<String> codes) {
        return rules.stream()
                .filter(rule -> codes.stream().anyMatch(rule.pattern.asMatchPredicate()))
                .map(Rule::kind)
                .findFirst()
                .orElse(null);
    }
}
