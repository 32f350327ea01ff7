package dev.ratelimit.provider;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.ChargingRule;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One provider's ways. Declare one as a bean to add a provider. Immutable: each method returns a changed copy. */
public final class ProviderType {

    /** How a limit that comes without a reset time refills. */
    public enum Undated {
        CONTINUOUS,
        SLIDING,
        /** Requests come back on the clock's minute, and tokens evenly over the minute after. */
        CLOCK_MINUTE
    }

    private final String name;
    private List<String> hosts = List.of();
    private String credentialHeader = "Authorization";
    private ChargingRule charging = new ChargingRule(ChargingRule.Output.NONE, false, 1);
    private Map<Pattern, ChargingRule> modelCharging = Map.of();
    private List<LimitHeaders> limits = List.of();
    private Map<String, Diagnosis.Kind> codes = Map.of();
    private Undated undated = Undated.SLIDING;
    private List<Double> windows = List.of();
    private int selfHostedSlots;

    private ProviderType(String name) {
        this.name = name;
    }

    /** A type that recognises what {@code auto} does, to be extended. */
    public static ProviderType named(String name) {
        return new ProviderType(name);
    }

    /** Covers these hosts over HTTPS with no configuration. One {@code *} may stand for any text, and a path may follow the host. */
    public ProviderType hosts(String... patterns) {
        return copy(type -> type.hosts = List.of(patterns));
    }

    /** Names the request header that holds the key. */
    public ProviderType credentialHeader(String header) {
        return copy(type -> type.credentialHeader = header);
    }

    /** Says what counts against its token limits. */
    public ProviderType charging(ChargingRule.Output output, boolean cachedIsFree) {
        return charging(new ChargingRule(output, cachedIsFree, 1));
    }

    /** Says what counts against its token limits, for every model alike. */
    public ProviderType charging(ChargingRule rule) {
        return copy(type -> {
            type.charging = rule;
            type.modelCharging = Map.of();
        });
    }

    /** For the models whose names hold this pattern. The first that is declared wins. */
    public ProviderType charging(String models, ChargingRule rule) {
        Map<Pattern, ChargingRule> more = new LinkedHashMap<>(modelCharging);
        more.put(Pattern.compile(models, Pattern.CASE_INSENSITIVE), rule);
        return copy(type -> type.modelCharging = more);
    }

    /** Adds a limit that its responses report. */
    public ProviderType limit(LimitHeaders headers) {
        return copy(type ->
                type.limits = Stream.concat(limits.stream(), Stream.of(headers)).toList());
    }

    /** Classifies an error code, an error type or an HTTP status. This outranks the built-in tables. */
    public ProviderType errorCode(String code, Diagnosis.Kind kind) {
        Map<String, Diagnosis.Kind> more = new HashMap<>(codes);
        more.put(code.toLowerCase(Locale.ROOT), kind);
        return copy(type -> type.codes = Map.copyOf(more));
    }

    /** Says how a limit with no reset time refills, and which windows its buckets may have. */
    public ProviderType buckets(Undated refill, Double... seconds) {
        return copy(type -> {
            type.undated = refill;
            type.windows = List.of(seconds);
        });
    }

    /**
     * Says that its servers queue what they cannot run, and never refuse. The starter then finds how many calls one runs at once,
     * beginning with {@code firstGuess}, and keeps the others waiting. 0 switches that off.
     */
    public ProviderType selfHosted(int firstGuess) {
        return copy(type -> type.selfHostedSlots = firstGuess);
    }

    private ProviderType copy(Consumer<ProviderType> change) {
        ProviderType copy = new ProviderType(name);
        copy.hosts = hosts;
        copy.credentialHeader = credentialHeader;
        copy.charging = charging;
        copy.modelCharging = modelCharging;
        copy.limits = limits;
        copy.codes = codes;
        copy.undated = undated;
        copy.windows = windows;
        copy.selfHostedSlots = selfHostedSlots;
        change.accept(copy);
        return copy;
    }

    public String name() {
        return name;
    }

    public String credentialHeader() {
        return credentialHeader;
    }

    public ChargingRule charging() {
        return charging;
    }

    public ChargingRule chargingOf(String model) {
        return modelCharging.entrySet().stream()
                .filter(rule -> rule.getKey().matcher(model).find())
                .map(Map.Entry::getValue)
                .findFirst()
                .orElse(charging);
    }

    public List<String> hostPatterns() {
        return hosts;
    }

    public Undated undated() {
        return undated;
    }

    public int selfHostedSlots() {
        return selfHostedSlots;
    }

    /** The windows, in seconds, that its continuous buckets are known to have; empty if that is unknown. */
    public List<Double> windows() {
        return windows;
    }

    public List<LimitHeaders> limits() {
        return limits;
    }

    public Diagnosis.@Nullable Kind kindOf(String code) {
        return codes.get(code);
    }
}
