package dev.ratelimit.internal.call;

import dev.ratelimit.Allowance;
import dev.ratelimit.CallOptions;
import dev.ratelimit.CallSpec;
import dev.ratelimit.RateLimits;
import dev.ratelimit.Reply;
import dev.ratelimit.Scope;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Request;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.retry.Safety;
import dev.ratelimit.internal.usage.Price;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** {@link RateLimits}: calls that their caller describes. */
public final class ProgrammaticCalls implements RateLimits {

    /** Base URLs from Spring AI's properties are providers of these names. */
    public static final String SPRING_AI = "spring-ai-";

    private final Engine engine;

    public ProgrammaticCalls(Engine engine) {
        this.engine = engine;
    }

    @Override
    public <T> T call(
            CallSpec spec,
            Callable<T> work,
            Function<? super T, Reply> onResult,
            Function<Exception, @Nullable Reply> onError)
            throws Exception {
        ControlHeaders options = controls(spec.options());
        Call call = engine.described(
                destination(spec, options),
                options,
                demand(spec),
                spec.repeatable() ? Safety.REPEATABLE : Safety.UNKNOWN);
        return new ReplyCall<>(call, work, onResult, onError).result();
    }

    @Override
    public WaitEstimate estimate(CallSpec spec) {
        ControlHeaders options = controls(spec.options());
        Destination named = destination(spec, options);
        if (engine.observes(named.endpoint)) {
            return new WaitEstimate(Duration.ZERO, null, TimeSource.LOCAL_SCHEDULE);
        }
        Request.Terms terms = engine.terms(options, named, demand(spec), 0, null);
        WaitEstimate provider = Admission.together(inUse(named).stream()
                .map(scope -> engine.admission.estimate(scope, terms))
                .toList());
        Price price = engine.settings.pricing().of(named.addressee.model());
        return terms.capped().stream()
                .map(tenant -> engine.admission.estimate(tenant, terms.demand(), price))
                .reduce(provider, (longest, own) -> own.duration().compareTo(longest.duration()) > 0 ? own : longest);
    }

    /** The caller may know neither the key that its client uses, nor that a base URL has given the provider another name. */
    private List<Scope> inUse(Destination named) {
        Scope wanted = named.spec.scope();
        String account = named.addressee.account();
        List<Scope> pool = engine.pools.scopes(named);
        return !pool.isEmpty()
                ? pool
                : List.of(engine.admission
                        .controls()
                        .usedLast(
                                wanted,
                                scope -> scope.model().equals(wanted.model())
                                        && (account == null || scope.account().startsWith(wanted.account()))
                                        && isOf(scope.provider(), wanted.provider())));
    }

    private boolean isOf(String provider, String wanted) {
        Endpoint endpoint = engine.endpoints().named(provider);
        return provider.equals(wanted)
                || provider.startsWith(SPRING_AI + wanted)
                || provider.equals(wanted + "-base-url")
                || (endpoint != null && endpoint.settings.type().name().equals(wanted));
    }

    @Override
    public CompletableFuture<List<Allowance>> allowances(String tenant) {
        TenantCaps caps = engine.settings.tenants();
        Plan plan = caps.plan(tenant.isBlank() ? "" : Names.tenant(tenant));
        if (plan == null) {
            return CompletableFuture.completedFuture(List.of());
        }
        CompletableFuture<Void> renewed = caps.renew(plan, tenant, engine.ticker, engine.admission);
        return renewed == null
                ? engine.admission.allowances(plan)
                : renewed.thenComposeAsync(done -> engine.admission.allowances(plan), engine.ticker::dispatch);
    }

    @Override
    public CompletableFuture<List<Allowance>> allowances() {
        return engine.admission.allowances(engine.settings.tenants().application());
    }

    @Override
    public boolean cancel(CallOptions callOptions) {
        ControlHeaders options = controls(callOptions);
        return options.key != null && engine.admission.cancel(options.tenant, options.key);
    }

    private ControlHeaders controls(CallOptions options) {
        return engine.options(HeaderView.NONE, CallContext.current().with(options.over(CallOptions.current())));
    }

    private static Demand demand(CallSpec spec) {
        return new Demand((double) Math.max(0, spec.inputTokens()), (double) Math.max(0, spec.maxOutputTokens()));
    }

    private Destination destination(CallSpec spec, ControlHeaders options) {
        Endpoint endpoint = engine.endpoints().named(spec.provider());
        if (endpoint == null) {
            throw new IllegalArgumentException(
                    "'" + Names.clean(spec.provider()) + "' is neither a built-in type nor under ratelimit.providers");
        }
        String account =
                options.account != null ? options.account : endpoint.account(spec.apiKey(), "", HeaderView.NONE);
        return new Destination(
                endpoint,
                new Addressee(account, spec.model().equals(Scope.NONE) ? null : spec.model(), null, null),
                null);
    }
}
