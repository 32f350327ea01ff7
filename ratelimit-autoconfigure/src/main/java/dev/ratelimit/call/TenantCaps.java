package dev.ratelimit.call;

import dev.ratelimit.Scope;
import dev.ratelimit.admission.ScopeSpec;
import dev.ratelimit.budget.Ceilings;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.provider.Credentials;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The caps on tenants. Each tenant that has any gets a scope of its own, which is named by a digest. */
public final class TenantCaps {

    /** A tenant's tokens are all that it sends and gets, however a provider counts them. */
    private static final ChargingRule ALL_TOKENS = new ChargingRule(ChargingRule.Output.GENERATED, false, 1);

    private final Ceilings usual;
    private final Map<String, Map.Entry<String, Ceilings>> named = new HashMap<>();

    /** A named tenant's ceilings replace the usual ones. */
    public TenantCaps(Ceilings usual, Map<String, Ceilings> byName) {
        this.usual = usual;
        byName.forEach((name, ceilings) -> named.put(Names.tenant(name), Map.entry(name, ceilings)));
    }

    /** Null if nothing caps it. */
    @Nullable
    ScopeSpec spec(String tenant) {
        Map.Entry<String, Ceilings> own = named.get(tenant);
        Ceilings ceilings = own != null ? own.getValue() : usual;
        return tenant.isEmpty() || ceilings.isEmpty()
                ? null
                : new ScopeSpec(
                        new Scope(ScopeSpec.TENANTS, digest(tenant), Scope.NONE),
                        ScopeSpec.TENANTS,
                        "",
                        true,
                        ALL_TOKENS,
                        Ceilings.NONE,
                        Ceilings.NONE,
                        ceilings);
    }

    /** For an operator: the configured name, or else the digest. */
    public String label(String tenant) {
        Map.Entry<String, Ceilings> own = named.get(tenant);
        return own != null ? own.getKey() : digest(tenant);
    }

    /** Twice a key's length, since tenants are many and may choose their names. */
    private static String digest(String tenant) {
        return Credentials.digest(tenant, 12);
    }
}
