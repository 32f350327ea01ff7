package dev.ratelimit.sample;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.testkit.FakeProvider;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.ApplicationArguments;
import org.springframework.boot.ApplicationRunner;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;

/** Runs the same calls without and with the starter, and prints both results. */
@org.springframework.stereotype.Component
final class Comparison implements ApplicationRunner {

    private static final String ROW = "%-14s %18s %18s%n";

    record Result(String title, int calls, long lost, int refused, double seconds) {}

    private final List<Result> results = new CopyOnWriteArrayList<>();
    private final int calls;

    private final Reviews reviews;
    private final WebClient.Builder withStarter;
    private final ObjectProvider<FakeProvider> embedded;
    private final org.springframework.core.env.Environment environment;

    Comparison(
            Reviews reviews,
            SampleProperties properties,
            WebClient.Builder withStarter,
            ObjectProvider<FakeProvider> embedded,
            org.springframework.core.env.Environment environment) {
        this.reviews = reviews;
        this.calls = properties.calls();
        this.withStarter = withStarter;
        this.embedded = embedded;
        this.environment = environment;
    }

    List<Result> results() {
        return List.copyOf(results);
    }

    boolean isOver() {
        return results.size() == 2;
    }

    @Override
    public void run(ApplicationArguments arguments) {
        Result without = measure("without the starter", WebClient.builder());
        Result with = measure("with the starter", withStarter);
        System.out.printf("%n" + ROW, calls + " calls", "without starter", "with starter");
        System.out.printf(ROW, "calls lost", without.lost, with.lost);
        System.out.printf(ROW, "429s", without.refused, with.refused);
        System.out.printf(Locale.ROOT, "%-14s %16.1f s %16.1f s%n", "time", without.seconds, with.seconds);
        System.out.printf(
                "%nLive page: http://127.0.0.1:%s/    Stop: Ctrl-C%n", environment.getProperty("local.server.port"));
    }

    private Result measure(String title, WebClient.Builder builder) {
        embedded.ifAvailable(FakeProvider::reset);
        AtomicInteger refused = new AtomicInteger();
        AtomicInteger done = new AtomicInteger();
        // Added after the starter's filter, so it sees every attempt.
        WebClient client = builder.filter((request, next) -> next.exchange(request)
                        .doOnNext(response ->
                                refused.addAndGet(response.statusCode().value() == 429 ? 1 : 0)))
                .build();
        long start = System.nanoTime();
        Long lost = Flux.range(0, calls)
                .flatMap(review -> reviews.mood(client, review).hasElement().onErrorReturn(false))
                .doOnNext(answered -> {
                    if (done.incrementAndGet() % Math.max(1, calls / 5) == 0) {
                        System.out.printf(
                                "%s: %d of %d calls ended, %d 429s%n", title, done.get(), calls, refused.get());
                    }
                })
                .filter(answered -> !answered)
                .count()
                .block();
        Result result =
                new Result(title, calls, requireNonNull(lost), refused.get(), (System.nanoTime() - start) / 1e9);
        results.add(result);
        return result;
    }
}
