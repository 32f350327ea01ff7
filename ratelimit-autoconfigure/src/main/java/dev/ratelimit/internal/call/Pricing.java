package dev.ratelimit.internal.call;

import dev.ratelimit.internal.usage.Price;
import dev.ratelimit.internal.usage.Prices;
import dev.ratelimit.internal.usage.Tenant;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds the price of a call's model, and names once each model that counts toward a spend cap without one. */
public final class Pricing {
    private static final Logger LOG = LoggerFactory.getLogger(Pricing.class);
    private static final int MOST_NAMED = 100;

    private final Prices prices;
    private final Set<String> named = ConcurrentHashMap.newKeySet();

    public Pricing(Prices prices) {
        this.prices = prices;
    }

    Price of(@Nullable String model) {
        return prices.of(model);
    }

    /** A call of this model is being sent. */
    void check(@Nullable String model, List<Tenant> capped) {
        if (model != null
                && !capped.isEmpty()
                && !of(model).listed()
                && named.size() < MOST_NAMED
                && capped.stream().anyMatch(tenant -> tenant.limits().capsSpend())
                && named.add(Names.clean(model))) {
            LOG.warn(
                    "The model {} has no price, so it counts toward spend caps {}. Add it to ratelimit.prices",
                    Names.clean(model),
                    prices.isEmpty() ? "as free" : "at the highest listed price");
        }
    }
}
