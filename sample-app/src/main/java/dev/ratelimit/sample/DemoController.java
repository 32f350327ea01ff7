package dev.ratelimit.sample;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitEstimate;
import java.net.URI;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.springframework.ai.document.Document;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.server.ResponseStatusException;
import reactor.core.publisher.Flux;

/** The sample's controls on the live page. They take JSON only, which a page on another site cannot send here. */
@RestController
final class DemoController {

    private static final String JSON = MediaType.APPLICATION_JSON_VALUE;

    record Status(
            List<Comparison.Result> comparison,
            boolean ready,
            boolean faultsPossible,
            Map<String, Long> faults,
            List<Jobs.View> jobs) {}

    /** One line of a chat turn: a word on its wait, a piece of its answer, or why it failed. */
    record Line(String kind, String text) {}

    private final Batch batch;
    private final WebClient client;
    private final Library library;
    private final Comparison comparison;
    private final Jobs jobs;
    private final Faults faults;
    private final int size;

    DemoController(
            Batch batch,
            WebClient.Builder client,
            Library library,
            Comparison comparison,
            Jobs jobs,
            Faults faults,
            SampleProperties properties) {
        this.batch = batch;
        this.client =
                client.defaultHeader("X-RateLimit-Call-Priority", "background").build();
        this.library = library;
        this.comparison = comparison;
        this.jobs = jobs;
        this.faults = faults;
        this.size = properties.chunks();
    }

    @GetMapping("/")
    ResponseEntity<Void> page() {
        return ResponseEntity.status(HttpStatus.FOUND)
                .location(URI.create("/actuator/ratelimits"))
                .build();
    }

    @GetMapping("/demo/status")
    Status status() {
        return new Status(
                comparison.results(), comparison.isOver(), faults.isPossible(), faults.secondsLeft(), jobs.views());
    }

    @PostMapping(path = "/demo/batch", consumes = JSON)
    void batch() {
        Jobs.Job job = start("Batch of prompts");
        batch.run(client, size).subscribe(status -> job.ended(status == 200));
    }

    @PostMapping(path = "/demo/ingest", consumes = JSON)
    void ingest() {
        Jobs.Job job = start("Ingestion");
        IntStream.range(0, size)
                .forEach(number -> library.ingest(
                                new Document("chunk-" + number, "Page " + number + " of the manual.", Map.of()))
                        .whenComplete((done, failure) -> job.ended(failure == null)));
    }

    private Jobs.Job start(String name) {
        requireReady();
        Jobs.Job job = jobs.start(name, size);
        if (job == null) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "Too many jobs are running");
        }
        return job;
    }

    private void requireReady() {
        if (!comparison.isOver()) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "The comparison is still running");
        }
    }

    @PostMapping(path = "/demo/chat", consumes = JSON, produces = MediaType.APPLICATION_NDJSON_VALUE)
    Flux<Line> chat() {
        requireReady();
        return Flux.create(lines -> lines.onDispose(library.ask(
                        "What does the manual say?", wait -> lines.next(new Line("wait", words(wait.expected()))))
                .contextWrite(lines.contextView())
                .subscribe(
                        text -> lines.next(new Line("text", text)),
                        failure ->
                                lines.next(new Line("failure", words(failure))).complete(),
                        lines::complete)));
    }

    private static String words(WaitEstimate wait) {
        return wait.source() == TimeSource.PROVIDER
                ? "Waiting, about " + (wait.duration().toSeconds() + 1) + " s."
                : "Waiting for the provider.";
    }

    private static String words(Throwable failure) {
        return CallOutcome.from(failure)
                .map(CallOutcome::refusal)
                .map(refusal -> refusal.userMessage(Instant.now()))
                .orElse("The provider answered with an error.");
    }

    @PostMapping(path = "/demo/{fault:overload|halve|billing}", consumes = JSON)
    void fault(@PathVariable String fault) {
        requireReady();
        faults.start(fault);
    }
}
