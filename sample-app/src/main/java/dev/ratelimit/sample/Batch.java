package dev.ratelimit.sample;

import java.util.List;
import java.util.Map;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;

/** Ordinary application code: many prompts through a WebClient, with no limiter and no retry of its own. */
@org.springframework.stereotype.Component
final class Batch {

    private final SampleProperties properties;

    Batch(SampleProperties properties) {
        this.properties = properties;
    }

    /** The status that each call ended with; 0 for none. */
    Flux<Integer> run(WebClient client, int calls) {
        return Flux.range(0, calls)
                .flatMap(number -> client.post()
                        .uri(properties.baseUrl() + "/chat/completions")
                        .headers(headers -> headers.setBearerAuth(properties.apiKey()))
                        .bodyValue(Map.of(
                                "model",
                                properties.model(),
                                "messages",
                                List.of(Map.of("role", "user", "content", prompt(number)))))
                        .exchangeToMono(response -> response.releaseBody()
                                .thenReturn(response.statusCode().value()))
                        .onErrorReturn(0));
    }

    private static String prompt(int number) {
        return "In one word, what is the mood of review " + number + "? "
                + "It does what it says. ".repeat(10 + number * 7 % 60);
    }
}
