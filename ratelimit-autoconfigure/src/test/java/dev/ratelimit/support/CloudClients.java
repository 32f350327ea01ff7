package dev.ratelimit.support;

import com.google.genai.types.HttpOptions;
import com.google.genai.types.HttpRetryOptions;
import java.net.URI;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;
import software.amazon.awssdk.awscore.client.builder.AwsClientBuilder;
import software.amazon.awssdk.http.Protocol;
import software.amazon.awssdk.http.nio.netty.NettyNioAsyncHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeAsyncClient;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient;
import software.amazon.awssdk.services.bedrockruntime.model.ContentBlock;
import software.amazon.awssdk.services.bedrockruntime.model.ConverseStreamResponseHandler;
import software.amazon.awssdk.services.bedrockruntime.model.Message;

/** The clouds' SDKs on a loopback URL, with dummy credentials, so that they look nothing up. */
public final class CloudClients {

    public static final Message PROMPT = Message.builder()
            .role("user")
            .content(ContentBlock.fromText(Client.PROMPT))
            .build();

    private CloudClients() {}

    /** Its own retries are quick. */
    public static com.google.genai.Client google(String url) {
        return com.google.genai.Client.builder()
                .apiKey("key-a")
                .httpOptions(HttpOptions.builder()
                        .baseUrl(url)
                        .retryOptions(HttpRetryOptions.builder().initialDelay(0.01))
                        .build())
                .build();
    }

    public static BedrockRuntimeClient bedrock(String url) {
        return at(url, BedrockRuntimeClient.builder()).build();
    }

    public static BedrockRuntimeAsyncClient bedrockAsync(String url) {
        return at(url, BedrockRuntimeAsyncClient.builder())
                .httpClientBuilder(NettyNioAsyncHttpClient.builder().protocol(Protocol.HTTP1_1))
                .build();
    }

    public static <B extends AwsClientBuilder<B, ?>> B at(String url, B builder) {
        return builder.endpointOverride(URI.create(url))
                .region(Region.US_EAST_1)
                .credentialsProvider(StaticCredentialsProvider.create(AwsBasicCredentials.create("dummy", "dummy")));
    }

    public static String converse(BedrockRuntimeClient client, String model) {
        return client.converse(request -> request.modelId(model).messages(PROMPT))
                .output()
                .message()
                .content()
                .get(0)
                .text();
    }

    public static String converseStream(BedrockRuntimeAsyncClient client, String model) {
        StringBuilder text = new StringBuilder();
        client.converseStream(
                        request -> request.modelId(model).messages(PROMPT),
                        ConverseStreamResponseHandler.builder()
                                .subscriber(ConverseStreamResponseHandler.Visitor.builder()
                                        .onContentBlockDelta(event ->
                                                text.append(event.delta().text()))
                                        .build())
                                .build())
                .join();
        return text.toString();
    }
}
