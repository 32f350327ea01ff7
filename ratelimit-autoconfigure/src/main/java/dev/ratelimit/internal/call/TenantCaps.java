package dev.ratelimit.internal.call;

import dev.ratelimit.internal.admission.Tenant;
import dev.ratelimit.internal.budget.Ceilings;
import dev.ratelimit.internal.provider.Credentials;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The caps on tenants, as they are configured. */
public final class TenantCaps {

    private final Ceilings usual;
    private final Map<String, Map.Entry<String, Ceilings>> named = new HashMap<>();

    /** A named tenant's ceilings replace the usual ones. */
    public TenantCaps(Ceilings usual, Map<String, Ceilings> byName) {
        this.usual = usual;
        byName.forEach((name, ceilings) -> named.put(Names.tenant(name), Map.entry(name, ceilings)));
    }

    /** Null if nothing caps it. */
    @Nullable
    Tenant of(String tenant) {
        Map.Entry<String, Ceilings> own = named.get(tenant);
        Ceilings ceilings = own != null ? own.getValue() : usual;
        return tenant.isEmpty() || ceilings.isEmpty() ? null : new Tenant(digest(tenant), ceilings);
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
