package dev.ratelimit.bedrock;

import dev.ratelimit.internal.call.Engine;
import java.lang.reflect.Proxy;
import software.amazon.awssdk.core.SdkClient;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeAsyncClient;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient;

/** Paces and retries the model calls of Bedrock's clients. Those that are beans or inside Spring AI's need nothing. */
public final class BedrockClients {

    private final Engine engine;

    public BedrockClients(Engine engine) {
        this.engine = engine;
    }

    /** The client to use in its place. */
    public BedrockRuntimeClient cover(BedrockRuntimeClient client) {
        return cover(client, BedrockRuntimeClient.class);
    }

    /** The client to use in its place. */
    public BedrockRuntimeAsyncClient cover(BedrockRuntimeAsyncClient client) {
        return cover(client, BedrockRuntimeAsyncClient.class);
    }

    private <T extends SdkClient> T cover(T client, Class<T> type) {
        boolean covered =
                Proxy.isProxyClass(client.getClass()) && Proxy.getInvocationHandler(client) instanceof LimitedClient;
        return covered
                ? client
                : type.cast(Proxy.newProxyInstance(
                        type.getClassLoader(), new Class<?>[] {type}, new LimitedClient(engine, client)));
    }
}
