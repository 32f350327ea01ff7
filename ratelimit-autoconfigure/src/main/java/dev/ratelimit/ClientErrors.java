package dev.ratelimit;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads the outcome's header from the clients' exceptions. By their public methods' names, since each is optional. */
final class ClientErrors {

    private ClientErrors() {}

    static @Nullable String outcomeHeader(Throwable error) {
        try {
            for (Class<?> type = error.getClass(); type != Throwable.class; type = type.getSuperclass()) {
                switch (type.getName()) {
                    case "org.springframework.web.reactive.function.client.WebClientResponseException" -> {
                        return header(type.getMethod("getHeaders").invoke(error), "getFirst");
                    }
                    case "org.springframework.web.client.RestClientResponseException" -> {
                        return header(type.getMethod("getResponseHeaders").invoke(error), "getFirst");
                    }
                    case "com.openai.errors.OpenAIServiceException",
                            "com.anthropic.errors.AnthropicServiceException" -> {
                        return header(type.getMethod("headers").invoke(error), "values");
                    }
                    // It keeps no headers, so the outcome follows the status's reason.
                    case "com.google.genai.errors.ApiException" -> {
                        String[] reason = String.valueOf(
                                        type.getMethod("status").invoke(error))
                                .split(CallOutcome.HEADER + ": ", -1);
                        return reason.length > 1 ? reason[reason.length - 1] : null;
                    }
                    default -> {}
                }
            }
            return null;
        } catch (ReflectiveOperationException changed) {
            return null;
        }
    }

    private static @Nullable String header(@Nullable Object headers, String getter)
            throws ReflectiveOperationException {
        Object found = headers == null
                ? null
                : headers.getClass().getMethod(getter, String.class).invoke(headers, CallOutcome.HEADER);
        return (String)
                (found instanceof List<?> values ? values.stream().findFirst().orElse(null) : found);
    }
}
