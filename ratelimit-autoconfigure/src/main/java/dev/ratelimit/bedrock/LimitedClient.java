package dev.ratelimit.bedrock;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.RateLimitException;
import dev.ratelimit.call.Call;
import dev.ratelimit.call.Endpoint;
import dev.ratelimit.call.Engine;
import dev.ratelimit.call.ReplyCall;
import dev.ratelimit.provider.ProviderTypes;
import dev.ratelimit.retry.Safety;
import java.io.InterruptedIOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.net.URI;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.function.SingletonSupplier;
import software.amazon.awssdk.awscore.AwsRequest;
import software.amazon.awssdk.awscore.AwsResponse;
import software.amazon.awssdk.awscore.AwsServiceClientConfiguration;
import software.amazon.awssdk.awscore.eventstream.EventStreamResponseHandler;
import software.amazon.awssdk.awscore.retry.AwsRetryStrategy;
import software.amazon.awssdk.core.SdkClient;
import software.amazon.awssdk.core.SdkPlugin;
import software.amazon.awssdk.core.exception.AbortedException;

/** Makes each attempt a call of its own to the SDK, so that it is signed after the wait and its timeouts start then. */
final class LimitedClient implements InvocationHandler {

    private static final Set<String> MODEL_CALLS =
            Set.of("converse", "converseStream", "invokeModel", "invokeModelWithResponseStream");
    private static final SdkPlugin ONE_ATTEMPT =
            config -> config.overrideConfiguration(config.overrideConfiguration().toBuilder()
                    .retryStrategy(AwsRetryStrategy.doNotRetry())
                    .build());

    private final Engine engine;
    private final SdkClient client;
    private final Supplier<Optional<Endpoint>> endpoint;

    LimitedClient(Engine engine, SdkClient client) {
        this.engine = engine;
        this.client = client;
        this.endpoint = SingletonSupplier.of(this::findEndpoint);
    }

    /** A stand-in for the client, as in a test, has none. */
    private Optional<Endpoint> findEndpoint() {
        if (!client.getClass().getName().startsWith("software.amazon.")
                || !(client.serviceClientConfiguration() instanceof AwsServiceClientConfiguration config)) {
            return Optional.empty();
        }
        URI url = config.endpointOverride()
                .orElseGet(() -> URI.create("https://bedrock-runtime." + config.region() + ".amazonaws.com"));
        return Optional.ofNullable(engine.endpoints().findOrCover(url, ProviderTypes.builtIn("bedrock")));
    }

    @Override
    public @Nullable Object invoke(Object self, Method method, Object[] arguments) throws Throwable {
        if (ReflectionUtils.isEqualsMethod(method)) {
            return self == arguments[0];
        }
        if (!MODEL_CALLS.contains(method.getName()) || endpoint.get().isEmpty()) {
            return AopUtils.invokeJoinpointUsingReflection(client, method, arguments);
        }
        if (!(arguments[0] instanceof AwsRequest request)) {
            // The form that takes a builder's consumer comes back here with the request.
            return InvocationHandler.invokeDefault(self, method, arguments);
        }
        String model = request.getValueForField("modelId", String.class).orElse(null);
        Call call = engine.described(
                endpoint.get().get(),
                BedrockRequests.headers(request),
                model,
                BedrockRequests.demand(request),
                BedrockRequests.safety(request));
        AwsRequest sent = BedrockRequests.prepared(request, call.safety() == Safety.OBSERVED ? null : ONE_ATTEMPT);
        if (method.getReturnType() != CompletableFuture.class) {
            return blocking(call, () -> (AwsResponse) send(method, sent));
        }
        return new AsyncCall(
                        call,
                        handler -> (CompletableFuture<?>)
                                (handler == null ? send(method, sent) : send(method, sent, handler)),
                        arguments.length > 1 ? (EventStreamResponseHandler<?, ?>) arguments[1] : null)
                .start();
    }

    private Object send(Method method, Object... arguments) {
        return requireNonNull(ReflectionUtils.invokeMethod(method, client, arguments));
    }

    private static AwsResponse blocking(Call call, Callable<AwsResponse> send) throws Exception {
        try {
            return new ReplyCall<>(call, send, BedrockReplies::of, BedrockReplies::ofFailure).result();
        } catch (RateLimitException refused) {
            throw BedrockReplies.throttling(refused);
        } catch (InterruptedIOException e) {
            throw AbortedException.create("Interrupted while waiting for the rate limit", e);
        }
    }
}
