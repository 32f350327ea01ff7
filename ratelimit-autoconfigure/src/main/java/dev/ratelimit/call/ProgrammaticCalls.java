package dev.ratelimit.call;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.CallSpec;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.RateLimits;
import dev.ratelimit.Reply;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.provider.HeaderView;
import dev.ratelimit.retry.Safety;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URI;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** {@link RateLimits}: the attempt loop around any piece of code. */
public final class ProgrammaticCalls implements RateLimits {

    private final Engine engine;

    public ProgrammaticCalls(Engine engine) {
        this.engine = engine;
    }

    private record Answer<T>(Reply reply, Callable<T> result) {}

    /** Carries the user's own exception through a loop that knows only I/O errors. */
    private static final class Carrier extends RuntimeException {
        private static final long serialVersionUID = 1;

        Carrier(Exception cause) {
            super(null, cause, true, false);
        }
    }

    @Override
    public <T> T call(
            CallSpec spec,
            Callable<T> work,
            Function<? super T, Reply> onResult,
            Function<Exception, @Nullable Reply> onError)
            throws Exception {
        ControlHeaders options = controls(spec.options());
        Destination destination = destination(spec, options);
        CallRequest request = new CallRequest(
                "POST", URI.create(destination.endpoint.baseUrl), HeaderView.NONE, null, () -> true, null, false, null);
        Call call = new Call(
                engine,
                request,
                options,
                demand(spec),
                destination,
                spec.repeatable() ? Safety.REPEATABLE : Safety.UNKNOWN,
                true);
        try {
            return new Run<>(call, work, onResult, onError).run().result.call();
        } catch (Carrier carrier) {
            Exception failure = (Exception) requireNonNull(carrier.getCause());
            throw CallOutcome.from(carrier)
                    .map(outcome -> outcome.attachTo(failure))
                    .orElse(failure);
        }
    }

    @Override
    public WaitEstimate estimate(CallSpec spec) {
        ControlHeaders options = controls(spec.options());
        return engine.admission.estimate(
                destination(spec, options).spec.scope(),
                requireNonNullElse(options.priority, Priority.NORMAL),
                options.tenant,
                demand(spec));
    }

    @Override
    public boolean cancel(CallOptions callOptions) {
        ControlHeaders options = controls(callOptions);
        return options.key != null && engine.admission.cancel(options.tenant, options.key);
    }

    private static ControlHeaders controls(CallOptions options) {
        return ControlHeaders.of(HeaderView.ofSingle(options.headers()), CallOptions.current());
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
        String model = spec.model().equals(Scope.NONE) ? null : spec.model();
        return new Destination(
                endpoint,
                new Addressee(
                        options.account != null
                                ? options.account
                                : endpoint.account(spec.apiKey(), "", HeaderView.NONE),
                        model,
                        null,
                        null),
                null);
    }

    private static final class Run<T> extends BlockingCall<Answer<T>> {
        private final Callable<T> work;
        private final Function<? super T, Reply> onResult;
        private final Function<Exception, @Nullable Reply> onError;

        Run(
                Call call,
                Callable<T> work,
                Function<? super T, Reply> onResult,
                Function<Exception, @Nullable Reply> onError) {
            super(call);
            this.work = work;
            this.onResult = onResult;
            this.onError = onError;
        }

        @Override
        protected Answer<T> exchange(@Nullable Reroute reroute) {
            T value;
            try {
                value = work.call();
            } catch (Exception e) {
                Reply reply = onError.apply(e);
                if (reply == null) {
                    throw new Carrier(e);
                }
                return new Answer<>(reply, () -> {
                    throw e;
                });
            }
            return new Answer<>(onResult.apply(value), () -> value);
        }

        @Override
        protected int status(Answer<T> answer) {
            return answer.reply.status();
        }

        @Override
        protected HeaderView headers(Answer<T> answer) {
            Map<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
            headers.putAll(answer.reply.headers());
            headers.put("Content-Type", "application/json");
            return HeaderView.ofSingle(headers);
        }

        @Override
        protected InputStream body(Answer<T> answer) {
            return new ByteArrayInputStream(answer.reply.body().getBytes(UTF_8));
        }

        @Override
        protected void close(Answer<T> answer) {}

        @Override
        protected Answer<T> rebuild(Answer<T> answer, InputStream body, @Nullable CallOutcome outcome)
                throws IOException {
            try (body) {
                body.transferTo(OutputStream.nullOutputStream());
            }
            return new Answer<>(answer.reply, () -> {
                try {
                    return answer.result.call();
                } catch (Exception e) {
                    throw outcome == null ? e : outcome.attachTo(e);
                }
            });
        }

        @Override
        protected Answer<T> refuse(RateLimitException refusal) {
            throw refusal;
        }
    }
}
