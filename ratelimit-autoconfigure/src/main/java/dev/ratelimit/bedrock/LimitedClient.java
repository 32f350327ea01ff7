package dev.ratelimit.bedrock;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.RateLimitException;
import dev.ratelimit.internal.call.Call;
import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.ReplyCall;
import dev.ratelimit.internal.provider.ProviderTypes;
import dev.ratelimit.internal.retry.Safety;
import dev.ratelimit.internal.spring.Fields;
import java.io.InterruptedIOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.net.URI;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.util.ReflectionUtils;
import software.amazon.awssdk.awscore.AwsRequest;
import software.amazon.awssdk.awscore.AwsResponse;
import software.amazon.awssdk.awscore.AwsServiceClientConfiguration;
import software.amazon.awssdk.awscore.eventstream.EventStreamResponseHandler;
import software.amazon.awssdk.awscore.retry.AwsRetryStrategy;
import software.amazon.awssdk.core.SdkClient;
import software.amazon.awssdk.core.client.config.SdkClientConfiguration;
import software.amazon.awssdk.core.client.config.SdkClientOption;
import software.amazon.awssdk.core.exception.AbortedException;

/** Makes each attempt a call of its own to the SDK, so that it is signed after the wait and its timeouts start then. */
final class LimitedClient implements InvocationHandler {

    private static final Set<String> MODEL_CALLS =
            Set.of("converse", "converseStream", "invokeModel", "invokeModelWithResponseStream");
    private static final Logger LOG = LoggerFactory.getLogger(LimitedClient.class);

    private final Engine engine;
    private final SdkClient client;
    private final @Nullable SdkClient oneAttempt;
    private final @Nullable Endpoint endpoint;
    private final int retries;

    LimitedClient(Engine engine, SdkClient client) {
        this.engine = engine;
        this.client = client;
        this.oneAttempt = withoutRetries(client);
        this.retries = Fields.read(client, "clientConfiguration") instanceof SdkClientConfiguration settings
                ? retries(settings)
                : 0;
        this.endpoint = oneAttempt != null
                        && client.serviceClientConfiguration() instanceof AwsServiceClientConfiguration config
                ? engine.endpoints()
                        .findOrCover(
                                config.endpointOverride()
                                        .orElseGet(() -> URI.create(
                                                "https://bedrock-runtime." + config.region() + ".amazonaws.com")),
                                ProviderTypes.builtIn("bedrock"))
                : null;
    }

    /**
     * A twin on the same connections and threads. The public way, a plugin on each request, rebuilds the client's whole
     * configuration every time, which costs more than all the rest of a call.
     */
    private static @Nullable SdkClient withoutRetries(SdkClient client) {
        try {
            if (Fields.read(client, "clientConfiguration") instanceof SdkClientConfiguration config) {
                return ReflectionUtils.accessibleConstructor(client.getClass(), SdkClientConfiguration.class)
                        .newInstance(config.toBuilder()
                                .option(SdkClientOption.RETRY_STRATEGY, AwsRetryStrategy.doNotRetry())
                                .option(SdkClientOption.RETRY_POLICY, null)
                                .build());
            }
        } catch (ReflectiveOperationException changed) {
            LOG.debug("The client cannot be copied", changed);
        }
        LOG.warn(
                "This Bedrock client is not known: the calls of {} pass through unpaced",
                client.getClass().getName());
        return null;
    }

    @SuppressWarnings("deprecation") // Applications still set the older kind of policy.
    private static int retries(SdkClientConfiguration settings) {
        var policy = settings.option(SdkClientOption.RETRY_POLICY);
        return policy != null
                ? policy.numRetries()
                : settings.option(SdkClientOption.RETRY_STRATEGY).maxAttempts() - 1;
    }

    @Override
    @SuppressWarnings("ReferenceEquality") // A proxy's own equals cannot call equals.
    public @Nullable Object invoke(Object self, Method method, Object[] arguments) throws Throwable {
        if (ReflectionUtils.isEqualsMethod(method)) {
            return self == arguments[0];
        }
        if (!MODEL_CALLS.contains(method.getName()) || endpoint == null) {
            return AopUtils.invokeJoinpointUsingReflection(client, method, arguments);
        }
        if (!(arguments[0] instanceof AwsRequest request)) {
            // The form that takes a builder's consumer comes back here with the request.
            return InvocationHandler.invokeDefault(self, method, arguments);
        }
        String model = request.getValueForField("modelId", String.class).orElse(null);
        Call call = engine.described(
                endpoint,
                BedrockRequests.headers(request),
                model,
                BedrockRequests.demand(request),
                BedrockRequests.safety(request));
        call.replacesRetries(retries);
        AwsRequest sent = BedrockRequests.withoutControl(request);
        SdkClient sender = call.safety() == Safety.OBSERVED ? client : requireNonNull(oneAttempt);
        if (method.getReturnType() != CompletableFuture.class) {
            return blocking(call, () -> (AwsResponse) send(sender, method, sent));
        }
        CompletableFuture<?> result = new AsyncCall(
                        call,
                        handler -> (CompletableFuture<?>)
                                (handler == null ? send(sender, method, sent) : send(sender, method, sent, handler)),
                        arguments.length > 1 ? (EventStreamResponseHandler<?, ?>) arguments[1] : null)
                .start();
        // Spring AI drops the future of a stream, so its disposal comes by way of a watch.
        String watch = CallContext.current().watch();
        if (watch != null) {
            engine.watches().bind(watch, () -> result.cancel(true));
        }
        return result;
    }

    private static Object send(SdkClient sender, Method method, Object... arguments) {
        return requireNonNull(ReflectionUtils.invokeMethod(method, sender, arguments));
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
