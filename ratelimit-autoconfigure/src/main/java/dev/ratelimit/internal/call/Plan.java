package dev.ratelimit.internal.call;

import dev.ratelimit.TenantLimits;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.provider.Credentials;
import dev.ratelimit.internal.usage.Tenant;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One tenant's caps: those in the configuration, until a resolver has given others. */
final class Plan implements Tenant {

    /** Twice a key's length, since tenants are many and may choose their names. */
    private static final int DIGEST_BYTES = 12;

    private final String name;
    private final boolean resolved;
    private volatile TenantLimits limits;

    /** These are guarded by this. */
    private Moment askedAt = Moment.LONG_AGO;

    private Moment answerAskedAt = Moment.LONG_AGO;
    private @Nullable CompletableFuture<Void> pending;

    Plan(String name, TenantLimits configured, boolean resolved) {
        this.name = name;
        this.limits = configured;
        this.resolved = resolved;
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public String digest() {
        return Credentials.digest(name, DIGEST_BYTES);
    }

    @Override
    public TenantLimits limits() {
        return limits;
    }

    @Override
    public boolean hasPlan() {
        return resolved;
    }

    /** If the resolver was last asked more than so long ago and has answered, starts a question and returns its end. */
    synchronized @Nullable CompletableFuture<Void> startAsking(double afterSeconds, Moment now) {
        if (pending != null || now.since(askedAt) < afterSeconds) {
            return null;
        }
        askedAt = now;
        pending = new CompletableFuture<>();
        return pending;
    }

    synchronized boolean wasAnswered() {
        return answerAskedAt.isAfter(Moment.LONG_AGO);
    }

    /** Null if the resolver has failed, which leaves the caps as they are. */
    synchronized void answered(@Nullable TenantLimits answer) {
        limits = answer != null ? answer : limits;
        answerAskedAt = askedAt;
        pending = null;
    }

    /** The end of the question that is under way, if the last answer is older than this. */
    synchronized @Nullable CompletableFuture<Void> awaited(double staleSeconds, Moment now) {
        return now.since(answerAskedAt) > staleSeconds ? pending : null;
    }
}
