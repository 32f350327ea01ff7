package dev.ratelimit.sample;

import java.util.List;
import java.util.Map;
import org.springframework.stereotype.Component;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;

/** Ordinary application code: a prompt through a WebClient, with no limiter and no retry of its own. */
@Component
final class Reviews {
    private final SampleProperties properties;

    Reviews(SampleProperties properties) {
        this.properties = properties;
    }

    Mono<String> mood(WebClient client, int review) {
        String prompt = "In one word, what is the mood of review " + review + "? "
                + "It does what it says. ".repeat(10 + review * 7 % 60);
        return client.post()
                .uri(properties.baseUrl() + "/chat/completions")
                .headers(headers -> headers.setBearerAuth(properties.apiKey()))
                .bodyValue(Map.of(
                        "model", properties.model(), "messages", List.of(Map.of("role", "user", "content", prompt))))
                .retrieve()
                .bodyToMono(String.class);
    }
}
