package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.Refusal;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.ConnectionPool;
import dev.ratelimit.internal.admission.Request;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.provider.Credentials;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.provider.Inspection;
import dev.ratelimit.internal.provider.ProviderTypes;
import dev.ratelimit.internal.provider.Route;
import dev.ratelimit.internal.retry.Safety;
import dev.ratelimit.provider.ProviderType;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.DoubleSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What all transports share: finds a request's provider, scope and size, and makes a {@link Call} of it. */
public final class Engine {

    private static final Set<String> KEYLESS = Set.of("ollama", "vllm", "llama-cpp");

    final Guard guard = new Guard();
    final RequestThreads requestThreads;

    final Admission admission;
    final Ticker ticker;
    final CallSettings settings;
    final CallObserver observer;
    final DoubleSupplier random;
    private final Endpoints endpoints;
    private final Fallbacks fallbacks;
    final Pools pools;
    final RepeatedCalls repeats = new RepeatedCalls();
    private final Resolvers resolvers;
    private final AtomicLong calls = new AtomicLong();
    private final UncoveredHosts uncovered = new UncoveredHosts();
    private final Watches watches = new Watches();
    private final Map<String, WorkItem> items = new ConcurrentHashMap<>();
    final Supplier<List<RateLimitListener>> listeners;

    public Engine(
            Endpoints endpoints,
            Admission admission,
            Ticker ticker,
            CallSettings settings,
            CallObserver observer,
            Supplier<List<RateLimitListener>> listeners,
            Resolvers resolvers,
            DoubleSupplier random) {
        this.resolvers = resolvers;
        this.pools = new Pools(endpoints);
        this.endpoints = endpoints;
        this.admission = admission;
        this.ticker = ticker;
        this.settings = settings;
        this.observer = observer;
        this.listeners = listeners;
        this.random = random;
        this.requestThreads = new RequestThreads(settings.waitingRequestThreads());
        this.fallbacks = new Fallbacks(settings.fallbacks(), endpoints);
    }

    public Endpoints endpoints() {
        return endpoints;
    }

    /** Null if the request is not covered. */
    public @Nullable Endpoint find(URI uri, HeaderView headers) {
        Endpoint endpoint = endpoints.find(uri);
        if (endpoint == null && !endpoints.isEmpty()) {
            uncovered.mention(uri, headers);
        }
        return endpoint;
    }

    public Watches watches() {
        return watches;
    }

    /** This thread's context, for work that goes on elsewhere. */
    public CallerContext callerContext() {
        return new CallerContext(guard);
    }

    /** The running items of all batches, by the id that their calls carry. */
    public Map<String, WorkItem> items() {
        return items;
    }

    public Admission admission() {
        return admission;
    }

    public Ticker ticker() {
        return ticker;
    }

    public Call call(Endpoint endpoint, CallRequest request) {
        return call(endpoint, request, options(request.headers(), CallContext.current()));
    }

    /** On the caller's thread. A request that names a watch may be on any, and has its caller's context there. */
    public ControlHeaders options(HeaderView headers, CallContext around) {
        String watch = headers.first(Watches.ID);
        Watches.Watch watched = watch == null ? null : watches.find(watch);
        ControlHeaders options =
                ControlHeaders.of(headers, watched != null ? watched.context() : resolvers.apply(around));
        options.parent = watched == null ? null : watched.parent();
        return options;
    }

    public Resolvers resolvers() {
        return resolvers;
    }

    /** Whether a scope's account is that of a member of the provider's pool. */
    public boolean isPooled(String provider, String account) {
        Endpoint endpoint = endpoints.named(provider);
        return endpoint != null
                && endpoint.settings.pool().stream()
                        .anyMatch(member -> account.startsWith(
                                String.valueOf(endpoint.account(member.apiKey(), "", HeaderView.NONE))));
    }

    /** The providers whose pools match no call's key. */
    public List<String> unusedPools() {
        return pools.unused();
    }

    public CallSettings settings() {
        return settings;
    }

    public boolean observes(Endpoint endpoint) {
        return settings.modes().of(endpoint.settings.name()) == Mode.OBSERVE;
    }

    /** For a client that is covered above HTTP, where there are no bytes to read. */
    public Call described(Endpoint endpoint, HeaderView headers, @Nullable String model, Demand demand, Safety safety) {
        ControlHeaders options = options(headers, CallContext.current());
        return described(
                new Destination(endpoint, new Addressee(options.account, model, null, null), null),
                options,
                demand,
                safety);
    }

    Call described(Destination place, ControlHeaders options, Demand demand, Safety safety) {
        CallRequest request = new CallRequest(
                "POST",
                URI.create(place.endpoint.baseUrl),
                HeaderView.NONE,
                null,
                false,
                () -> true,
                null,
                false,
                null);
        return new Call(
                this, request, options, demand, place, observes(place.endpoint) ? Safety.OBSERVED : safety, true);
    }

    /** For a transport that reads the options on the caller's thread, and may have the body only on another. */
    public Call call(Endpoint endpoint, CallRequest request, ControlHeaders options) {
        String path = requireNonNullElse(request.uri().getRawPath(), "");
        Route route = Route.of(request.method(), path);
        ByteBuffer body = request.body();
        ProviderType type = endpoint.settings.type();
        boolean mayRunModel = route.generation() || (request.method().equals("POST") && !route.readOnly());
        Inspection found = mayRunModel && body != null ? Inspection.of(body) : Inspection.NOTHING;
        boolean forModel = !type.name().equals(ProviderTypes.AUTO.name())
                || isForModel(
                        request, route, route.readOnly() && body != null && !mayRunModel ? Inspection.of(body) : found);
        boolean generation = route.generation() && forModel;
        // Other routes (files, batches, status checks) have limits of their own, and cost no tokens.
        boolean runsModel = generation || (found.model() != null && found.prompted());
        Inspection inspection = runsModel ? found : Inspection.NOTHING;
        String credential =
                Credentials.find(type, request.headers(), request.uri().getRawQuery());
        Destination own = new Destination(
                endpoint,
                new Addressee(
                        options.account != null
                                ? options.account
                                : endpoint.account(credential, path, request.headers()),
                        generation && route.model() != null ? Names.decode(route.model()) : inspection.model(),
                        inspection.variant(),
                        runsModel ? null : path.substring(Math.min(path.length(), endpoint.pathPrefix.length()))),
                null);
        if (generation) {
            pools.saw(endpoint, credential);
        }
        // A credential that is attached after this point could not be kept from an alternative.
        boolean observed = observes(endpoint);
        if (generation && body != null && request.whole() && request.reroutable() && !observed) {
            if (credential != null) {
                pools.attach(own, credential, path, body);
            }
            if (options.fallback && (credential != null || KEYLESS.contains(type.name()))) {
                fallbacks.attach(own, route, path, body);
            }
        }
        if (repeats.isRepeat(request, own.spec.scope(), ticker.moment())) {
            guard.run(CallObserver.class, () -> observer.repeated(own.spec.scope()));
        }
        Safety safety = observed
                ? Safety.OBSERVED
                : Route.isIdempotent(request.method()) || (route.readOnly() && forModel) || endpoint.isRepeatable(path)
                        ? Safety.REPEATABLE
                        : route.generation() && found.effects()
                                ? Safety.EFFECTS
                                : generation && request.whole() ? Safety.GENERATION : Safety.UNKNOWN;
        Demand demand = path.endsWith(":batchEmbedContents") && inspection.items() > 1
                ? new Demand(inspection.demand().input(), 0, inspection.items())
                : inspection.demand();
        return new Call(this, request, options, demand, own, safety, runsModel);
    }

    /** Shops and chat products have paths like a model's, and fields like its request's. So it takes two such signs. */
    private static boolean isForModel(CallRequest request, Route route, Inspection body) {
        boolean namesModel = body.model() != null || route.model() != null;
        return (namesModel && body.prompted())
                || ((namesModel || body.prompted())
                        && Route.looksLikeModelCall(request.uri().getRawPath(), request.headers()));
    }

    public RequestThreads requestThreads() {
        return requestThreads;
    }

    Request.Terms terms(
            ControlHeaders options, Destination own, Demand demand, int bytes, @Nullable ConnectionPool pool) {
        boolean nested = options.within != null
                && options.within.provider().equals(own.spec.scope().provider());
        boolean awaited = options.rank() == Priority.INTERACTIVE
                || (options.inWebRequest && options.rank() != Priority.BACKGROUND);
        return new Request.Terms(
                options.rank(),
                requireNonNullElse(options.priority, Priority.NORMAL),
                options.tenant,
                settings.tenants().of(options.tenant),
                options.key,
                demand,
                bytes,
                deadline(options),
                pool,
                nested ? Request.Exemption.SLOTS : awaited ? Request.Exemption.CAUTION : Request.Exemption.NONE,
                options.within != null,
                waitsOut(options, own));
    }

    private Moment deadline(ControlHeaders options) {
        return ticker.moment()
                .plus(
                        options.deadline != null
                                ? options.deadline
                                : options.priority == Priority.INTERACTIVE
                                        ? settings.interactiveDeadline()
                                        : settings.deadline());
    }

    /** A background call waits for a spent quota, and a batch's for credit too, unless a rule gives it somewhere else to go. */
    private static Set<Refusal.Reason> waitsOut(ControlHeaders options, Destination own) {
        return options.priority != Priority.BACKGROUND || own.fallsBackOn(CallOutcome.FallbackCause.QUOTA)
                ? Set.of()
                : options.item == null
                        ? Set.of(Refusal.Reason.QUOTA)
                        : Set.of(Refusal.Reason.QUOTA, Refusal.Reason.BILLING);
    }

    /** What a call has to wait for before its tenant's caps are known; null if they are. */
    @Nullable
    CompletableFuture<Void> awaitedPlan(Request.Terms terms, @Nullable String tenantText) {
        return tenantText != null
                        && !terms.capped().isEmpty()
                        && terms.capped().getFirst() instanceof Plan plan
                        && plan.hasPlan()
                ? settings.tenants().renew(plan, tenantText, ticker, admission)
                : null;
    }

    long nextCall() {
        return calls.incrementAndGet();
    }
}
