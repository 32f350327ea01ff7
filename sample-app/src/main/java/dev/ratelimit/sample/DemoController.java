package dev.ratelimit.sample;

import dev.ratelimit.Batch;
import dev.ratelimit.Batches;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitEstimate;
import java.net.URI;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.springframework.ai.document.Document;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.server.ResponseStatusException;
import reactor.core.publisher.Flux;

/** The sample's controls on the live page. They take JSON only, which a page on another site cannot send here. */
@RestController
final class DemoController {

    private static final String JSON = MediaType.APPLICATION_JSON_VALUE;
    private static final int MOST_JOBS = 8;

    record Status(
            List<Comparison.Result> comparison,
            boolean ready,
            boolean faultsPossible,
            Map<String, Long> faults,
            boolean busy) {}

    /** One line of a chat turn: what it waits for and how long, a piece of its answer, or why it failed. */
    record Line(String kind, String text, @Nullable Long seconds) {}

    record Question(String question) {}

    private final Reviews reviews;
    private final Batches batches;
    private final WebClient client;
    private final Library library;
    private final Comparison comparison;
    private final List<Batch<?, ?>> jobs = new ArrayList<>();
    private final Faults faults;
    private final int size;

    DemoController(
            Reviews reviews,
            Batches batches,
            WebClient.Builder client,
            Library library,
            Comparison comparison,
            Faults faults,
            SampleProperties properties) {
        this.reviews = reviews;
        this.batches = batches;
        this.client = client.build();
        this.library = library;
        this.comparison = comparison;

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
                comparison.results(), comparison.isOver(), faults.isPossible(), faults.secondsLeft(), running() > 0);
    }

    @PostMapping(path = "/demo/batch", consumes = JSON)
    void batch() {
        start(() -> batches.start(
                "reviews",
                IntStream.range(0, size).boxed().toList(),
                review -> reviews.mood(client, review).block()));
    }

    @PostMapping(path = "/demo/ingest", consumes = JSON)
    void ingest() {
        start(() -> library.ingest(IntStream.range(0, size)
                .mapToObj(number -> new Document("chunk-" + number, "Page " + number + " of the manual.", Map.of()))
                .toList()));
    }

    private synchronized void start(Supplier<Batch<?, ?>> job) {
        requireReady();
        if (running() >= MOST_JOBS) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "Too many jobs are running");
        }
        jobs.add(job.get());
    }

    private synchronized int running() {
        jobs.removeIf(job -> job.progress().state() != Batch.State.RUNNING);
        return jobs.size();
    }

    private void requireReady() {
        if (!comparison.isOver()) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "The comparison is still running");
        }
    }

    @PostMapping(path = "/demo/chat", consumes = JSON, produces = MediaType.APPLICATION_NDJSON_VALUE)
    Flux<Line> chat(@RequestBody Question asked) {
        requireReady();
        return Flux.create(lines -> lines.onDispose(library.ask(asked.question(), wait -> lines.next(line(wait)))
                .contextWrite(lines.contextView())
                .subscribe(
                        text -> lines.next(new Line("text", text, null)),
                        failure -> lines.next(new Line("failure", words(failure), null))
                                .complete(),
                        lines::complete)));
    }

    private static Line line(RateLimitListener.Wait wait) {
        WaitEstimate expected = wait.expected();
        return new Line(
                "wait",
                wait.cause().words(),
                expected.source() == TimeSource.UNKNOWN
                        ? null
                        : expected.duration().toSeconds() + 1);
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
