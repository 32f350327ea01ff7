package dev.ratelimit.sample;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.Priority;
import dev.ratelimit.springai.RateLimitAdvisor;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import io.micrometer.core.instrument.MeterRegistry;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.openai.OpenAiChatOptions;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.http.MediaType;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Mono;

/** The live page's buttons. They take JSON only, which a page on another site cannot send here. */
@RestController
@RequestMapping("/demo")
final class DemoController {

    private static final Duration FAULT_TIME = Duration.ofSeconds(15);
    private static final String JSON = MediaType.APPLICATION_JSON_VALUE;

    record Said(String message) {}

    private final Batch batch;
    private final WebClient client;
    private final ChatClient chat;
    private final MeterRegistry meters;
    private final ObjectProvider<FakeProvider> embedded;
    private final Disposable.Swap recovery = Disposables.swap();

    DemoController(
            Batch batch,
            WebClient.Builder client,
            ChatClient.Builder chat,
            SampleProperties properties,
            MeterRegistry meters,
            ObjectProvider<FakeProvider> embedded) {
        this.batch = batch;
        this.client =
                client.defaultHeader("X-RateLimit-Call-Priority", "background").build();
        this.chat = chat.defaultOptions(OpenAiChatOptions.builder().model(properties.model()))
                .build();
        this.meters = meters;
        this.embedded = embedded;
    }

    @PostMapping(path = "/batch", consumes = JSON)
    Said batch() {
        batch.run(client).subscribe();
        return new Said("Started " + batch.size() + " background calls.");
    }

    /** A Spring AI call, on the same budget as the batch. */
    @PostMapping(path = "/chat", consumes = JSON)
    Mono<Said> chat() {
        return chat.prompt("Say hello.").advisors(new RateLimitAdvisor(CallOptions.of(Priority.INTERACTIVE))).stream()
                .content()
                .collect(Collectors.joining())
                .elapsed()
                .map(answer -> new Said("The chat turn was answered in " + answer.getT1() + " ms: " + answer.getT2()))
                .onErrorResume(failure -> Mono.just(new Said("The chat turn failed: " + explain(failure))));
    }

    private static String explain(Throwable failure) {
        return NestedExceptionUtils.getMostSpecificCause(failure)
                        instanceof com.openai.errors.OpenAIServiceException error
                ? error.headers().values(CallOutcome.HEADER).stream()
                        .flatMap(value -> CallOutcome.fromHeader(value).stream())
                        .map(CallOutcome::refusal)
                        .filter(Objects::nonNull)
                        .map(refusal -> refusal.userMessage(Instant.now()))
                        .findFirst()
                        .orElse("status " + error.statusCode())
                : "no answer";
    }

    @PostMapping(path = "/faults/{fault:overload|halve|billing}", consumes = JSON)
    Said fault(@PathVariable String fault) {
        FakeProvider provider = embedded.getIfAvailable();
        if (provider == null) {
            return new Said("Only the embedded provider can be made to misbehave.");
        }
        Quota usual = EmbeddedProvider.QUOTA;
        provider.failAlways(
                fault.equals("overload") ? Fault.overloaded() : fault.equals("billing") ? Fault.noCredit() : null);
        provider.quota(
                fault.equals("halve")
                        ? Quota.perMinute(usual.requestsPerMinute() / 2, usual.tokensPerMinute() / 2)
                        : usual);
        recovery.update(Mono.delay(FAULT_TIME)
                .subscribe(over -> provider.failAlways(null).quota(usual)));
        return new Said("The provider misbehaves for " + FAULT_TIME.toSeconds() + " s.");
    }

    @GetMapping("/waits")
    Map<String, Double> waits() {
        return meters.find("ratelimit.wait").timers().stream()
                .collect(Collectors.groupingBy(
                        timer -> String.valueOf(timer.getId().getTag("cause")),
                        TreeMap::new,
                        Collectors.summingDouble(timer -> timer.totalTime(TimeUnit.SECONDS))));
    }
}
