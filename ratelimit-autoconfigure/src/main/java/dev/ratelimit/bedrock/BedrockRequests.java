package dev.ratelimit.bedrock;

import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.call.ControlHeaders;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.provider.Inspection;
import dev.ratelimit.internal.retry.Safety;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.awscore.AwsRequest;
import software.amazon.awssdk.awscore.AwsRequestOverrideConfiguration;
import software.amazon.awssdk.core.SdkBytes;
import software.amazon.awssdk.core.SdkPojo;
import software.amazon.awssdk.core.document.Document;
import software.amazon.awssdk.services.bedrockruntime.model.InferenceConfiguration;

/** Reads the SDK's request objects, which have no bytes until they are sent. */
final class BedrockRequests {

    private BedrockRequests() {}

    static HeaderView headers(AwsRequest request) {
        return request.overrideConfiguration()
                .map(own -> HeaderView.of(own.headers()))
                .orElse(HeaderView.NONE);
    }

    static Demand demand(AwsRequest request) {
        SdkBytes body = request.getValueForField("body", SdkBytes.class).orElse(null);
        if (body != null) {
            return Inspection.of(ByteBuffer.wrap(body.asByteArrayUnsafe())).demand();
        }
        return new Demand(
                Math.max(1, tokens(request)),
                request.getValueForField("inferenceConfig", InferenceConfiguration.class)
                        .map(InferenceConfiguration::maxTokens)
                        .orElse(0));
    }

    private static double tokens(@Nullable Object part) {
        if (part instanceof SdkPojo pojo) {
            return pojo.sdkFields().stream()
                    .mapToDouble(field -> tokens(field.getValueOrDefault(pojo)))
                    .sum();
        }
        if (part instanceof List<?> list) {
            return list.stream().mapToDouble(BedrockRequests::tokens).sum();
        }
        return part instanceof SdkBytes
                ? Inspection.MEDIA_TOKENS
                : part instanceof String || part instanceof Document
                        ? part.toString().length() / Inspection.BYTES_PER_TOKEN
                        : 0;
    }

    static Safety safety(AwsRequest request) {
        String model = request.getValueForField("modelId", String.class).orElse("");
        return model.contains("embed") || model.contains("rerank") ? Safety.REPEATABLE : Safety.GENERATION;
    }

    static AwsRequest withoutControl(AwsRequest request) {
        AwsRequestOverrideConfiguration own = request.overrideConfiguration().orElse(null);
        if (own == null) {
            return request;
        }
        Map<String, List<String>> headers = new HashMap<>(own.headers());
        return headers.keySet().removeIf(ControlHeaders::isControl)
                ? request.toBuilder()
                        .overrideConfiguration(own.toBuilder().headers(headers).build())
                        .build()
                : request;
    }
}
