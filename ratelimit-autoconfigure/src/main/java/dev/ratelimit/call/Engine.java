package dev.ratelimit.call;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.admission.Admission;
import dev.ratelimit.admission.Ticker;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.provider.Credentials;
import dev.ratelimit.provider.Inspection;
import dev.ratelimit.provider.ProviderType;
import dev.ratelimit.provider.Route;
import dev.ratelimit.retry.Safety;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.DoubleSupplier;
import java.util.function.Supplier;

/** What all transports share: finds a request's provider, scope and size, and makes a {@link Call} of it. */
public final class Engine {

    final Guard guard = new Guard();
    final RequestThreads requestThreads;

    final Admission admission;
    final Ticker ticker;
    final CallSettings settings;
    final CallObserver observer;
    final DoubleSupplier random;
    private final Endpoints endpoints;
    private final Fallbacks fallbacks;
    private final AtomicLong calls = new AtomicLong();
    private final Watches watches = new Watches();
    final Supplier<List<RateLimitListener>> listeners;

    public Engine(
            Endpoints endpoints,
            Admission admission,
            Ticker ticker,
            CallSettings settings,
            CallObserver observer,
            Supplier<List<RateLimitListener>> listeners,
            DoubleSupplier random) {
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

    public Watches watches() {
        return watches;
    }

    public Ticker ticker() {
        return ticker;
    }

    public Call call(Endpoint endpoint, CallRequest request) {
        return call(endpoint, request, ControlHeaders.of(request.headers(), CallOptions.current()));
    }

    /** For a transport that reads the options on the caller's thread, and may have the body only on another. */
    public Call call(Endpoint endpoint, CallRequest request, ControlHeaders options) {
        String path = requireNonNullElse(request.uri().getRawPath(), "");
        Route route = Route.of(request.method(), path);
        ByteBuffer body = request.body();
        // Other routes (files, batches, status checks) have limits of their own, and cost no tokens.
        Inspection inspection = route.generation() && body != null ? Inspection.of(body) : Inspection.NOTHING;
        String model = route.model() != null ? Names.decode(route.model()) : inspection.model();

        ProviderType type = endpoint.settings.type();
        String credential =
                Credentials.find(type, request.headers(), request.uri().getRawQuery());
        Destination own = endpoint.destination(options.account, credential, path, request.headers(), model, null);
        // A credential that is attached after this point could not be kept from an alternative.
        if (route.generation()
                && body != null
                && options.fallback
                && request.reroutable()
                && (credential != null || type.name().equals("ollama"))) {
            fallbacks.attach(own, body);
        }
        Safety safety = route.idempotent() || endpoint.isRepeatable(path)
                ? Safety.REPEATABLE
                : !route.generation() || request.body() == null
                        ? Safety.UNKNOWN
                        : inspection.effects() ? Safety.EFFECTS : Safety.GENERATION;
        return new Call(this, request, options, inspection.demand(), own, safety, route.generation());
    }

    public RequestThreads requestThreads() {
        return requestThreads;
    }

    Moment deadline(ControlHeaders options) {
        return ticker.moment()
                .plus(
                        options.deadline != null
                                ? options.deadline
                                : options.priority == Priority.INTERACTIVE
                                        ? settings.interactiveDeadline()
                                        : settings.deadline());
    }

    long nextCall() {
        return calls.incrementAndGet();
    }
}
