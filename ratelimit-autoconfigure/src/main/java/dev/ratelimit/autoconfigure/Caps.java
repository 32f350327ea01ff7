package dev.ratelimit.autoconfigure;

import static dev.ratelimit.autoconfigure.Checks.invalid;
import static dev.ratelimit.autoconfigure.Checks.positive;
import static dev.ratelimit.autoconfigure.Checks.require;
import static dev.ratelimit.autoconfigure.Checks.text;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CapPeriod;
import dev.ratelimit.TenantLimits;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.call.TenantCaps;
import dev.ratelimit.internal.usage.Price;
import dev.ratelimit.internal.usage.Prices;
import java.math.BigDecimal;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.convert.DurationStyle;

/** Checks the caps on tenants and on the application, and the prices that they count money by. */
final class Caps {
    private static final int MOST_PERIODS = 4;

    private final RateLimitProperties properties;

    Caps(RateLimitProperties properties) {
        this.properties = properties;
    }

    TenantCaps tenants(int mostTenants) {
        Map<String, TenantLimits> named = new HashMap<>();
        Checks.each(properties.tenants(), "tenants", (tenant, at) -> {
            require(
                    named.put(text(tenant.name(), at + ".name"), limits(tenant.limits(), at + ".limits")) == null,
                    at + ".name",
                    "it appears twice");
            return tenant;
        });
        return new TenantCaps(
                limits(properties.limits(), "limits"),
                limits(properties.perTenant(), "per-tenant"),
                named,
                mostTenants);
    }

    private TenantLimits limits(CapProperties given, String at) {
        require(given.also().size() <= MOST_PERIODS, at + ".also", "it may list at most " + MOST_PERIODS + " periods");
        List<TenantLimits.Cap> caps = new ArrayList<>(caps(
                new CapProperties.Further(
                        given.requests(), given.tokens(), given.spend(), given.period(), given.burst()),
                at));
        for (int i = 0; i < given.also().size(); i++) {
            String where = at + ".also[" + i + "]";
            text(given.also().get(i).period(), where + ".period");
            List<TenantLimits.Cap> more = caps(given.also().get(i), where);
            require(
                    caps.stream()
                            .noneMatch(cap -> cap.period()
                                    .name()
                                    .equals(more.getFirst().period().name())),
                    where + ".period",
                    "it must differ from the other periods");
            caps.addAll(more);
        }
        return new TenantLimits(
                caps, given.concurrent() == null ? null : positive(given.concurrent(), at + ".concurrent"));
    }

    private List<TenantLimits.Cap> caps(CapProperties.Further given, String at) {
        CapPeriod period = period(given.period(), at + ".period")
                .withBurst(Ticker.duration(Checks.seconds(given.burst(), at + ".burst")));
        TenantLimits limits = TenantLimits.NONE;
        if (given.requests() != null) {
            limits = limits.requests(positive(given.requests(), at + ".requests"), period);
        }
        if (given.tokens() != null) {
            limits = limits.tokens(positive(given.tokens(), at + ".tokens"), period);
        }
        if (given.spend() != null) {
            require(!period.isPaced(), at + ".period", "spend needs one of more than a minute, such as month");
            require(!properties.prices().isEmpty(), at + ".spend", "it needs ratelimit.prices");
            limits = limits.spend(positive(given.spend(), at + ".spend"), period);
        }
        require(
                given.period() == null || !limits.isEmpty(),
                at + ".period",
                "it needs requests, tokens or spend beside it");
        return limits.caps();
    }

    private static CapPeriod period(@Nullable String given, String at) {
        String text = given == null ? "1m" : text(given, at);
        require(!text.matches("\\d+M"), at, "write month for a month, or a small m for minutes");
        try {
            return switch (text.toLowerCase(Locale.ROOT)) {
                case "day" -> CapPeriod.DAY;
                case "week" -> CapPeriod.WEEK;
                case "month" -> CapPeriod.MONTH;
                default -> CapPeriod.of(DurationStyle.detectAndParse(text, ChronoUnit.SECONDS));
            };
        } catch (IllegalArgumentException | ArithmeticException unclear) {
            throw invalid(at, "it must be day, week, month, or a duration from 1ms to a year");
        }
    }

    Prices prices() {
        Map<String, Price> byPrefix = new HashMap<>();
        Checks.each(properties.prices(), "prices", (given, at) -> {
            String model = text(given.model(), at + ".model");
            BigDecimal input = price(given.input(), at + ".input");
            Price price = new Price(
                    input,
                    price(requireNonNullElse(given.cachedInput(), input), at + ".cached-input"),
                    // Embeddings have no output, so price lists give none.
                    given.output() == null && model.contains("embed")
                            ? BigDecimal.ZERO
                            : price(given.output(), at + ".output"),
                    true);
            require(byPrefix.put(model, price) == null, at + ".model", "it appears twice");
            return price;
        });
        return new Prices(byPrefix);
    }

    private static BigDecimal price(@Nullable BigDecimal given, String at) {
        if (given == null || given.signum() < 0 || given.stripTrailingZeros().scale() > Price.DECIMALS) {
            throw invalid(
                    at,
                    "it must be the price of a million tokens: 0 or more, with up to " + Price.DECIMALS + " decimals");
        }
        return given;
    }
}
