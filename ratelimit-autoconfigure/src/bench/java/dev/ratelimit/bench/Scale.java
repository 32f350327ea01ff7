package dev.ratelimit.bench;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.support.Sim;
import dev.ratelimit.webclient.RateLimitFilter;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.http.MediaType;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.Disposable;
import reactor.core.publisher.Mono;

/** Memory and time per call as the queue, the scopes and the number of calls grow. */
final class Scale {

    private static final int CALLS = 100_000;

    private Scale() {}

    static void run() {
        waiting();
        for (int[] size : new int[][] {{10_000, 1}, {100_000, 1}, {100_000, 1000}, {100_000, 10_000}}) {
            double[] micros = DoubleStream.generate(() -> microsPerCall(size[0], size[1]))
                    .limit(9)
                    .sorted()
                    .toArray();
            System.out.printf(
                    "%,d queued calls in %,d scopes: median %.1f us per call (%.1f to %.1f), simulated transport included%n",
                    size[0], size[1], micros[4], micros[0], micros[8]);
        }
        WebClient client =
                client(new RateLimitFilter(new Limiter(new SystemTicker(), BudgetStore.MEMORY, Math::random).engine));
        byte[] body = Wire.request(1024);
        for (int done = 250_000; done <= 1_000_000; done += 250_000) {
            IntStream.range(0, 250_000).forEach(i -> send(client, body).block());
            System.out.printf("heap after %,d calls: %.1f MB%n", done, heap() / 1e6);
        }
    }

    /** Always over 100,000 calls, so that the JIT and the collector weigh the same at every size. */
    private static double microsPerCall(int queued, int scopes) {
        System.gc();
        long start = System.nanoTime();
        for (int done = 0; done < CALLS; done += queued) {
            Sim sim = new Sim("providers.p.limits.requests=600000");
            sim.batch(queued, call -> call.set(each -> each.latency = 0).model = "m" + sim.calls.size() % scopes);
            if (sim.finish().lost() > 0) {
                throw new IllegalStateException("Calls were lost");
            }
        }
        return (System.nanoTime() - start) / 1e3 / CALLS;
    }

    private static void waiting() {

        Limiter limiter = new Limiter(
                new SystemTicker(), BudgetStore.MEMORY, Math::random, "providers.openai.limits.concurrent=1");
        byte[] body = Wire.request(1024);
        ExchangeFilterFunction never =
                (request, next) -> Mono.<ClientResponse>never().doOnCancel(request::url);
        long[] bytes = new long[2];
        for (int i = 0; i < 2; i++) {
            WebClient client = client(i == 0 ? never : new RateLimitFilter(limiter.engine).andThen(never));
            Disposable first = send(client, body).subscribe();
            long before = heap();
            int threads = Thread.activeCount();
            List<Disposable> held = Stream.generate(() -> send(client, body).subscribe())
                    .limit(CALLS)
                    .toList();
            bytes[i] = (heap() - before) / CALLS;
            System.out.printf(
                    "%,d calls held %s: %,d bytes each, %d more threads%n",
                    held.size(),
                    i == 0 ? "by WebClient alone" : "in the queue",
                    bytes[i],
                    Thread.activeCount() - threads);
            held.forEach(Disposable::dispose);
            first.dispose();
        }
        System.out.printf(
                "added per waiting call, beyond its %,d request bytes: %,d bytes%n",
                body.length, bytes[1] - bytes[0] - body.length);
    }

    private static WebClient client(ExchangeFilterFunction filter) {
        return WebClient.builder()
                .clientConnector(Wire.of(0).connector())
                .filter(filter)
                .build();
    }

    private static Mono<?> send(WebClient client, byte[] body) {
        return client.post()
                .uri(Wire.URL)
                .header("Authorization", "Bearer k")
                .contentType(MediaType.APPLICATION_JSON)
                .bodyValue(body)
                .retrieve()
                .toBodilessEntity();
    }

    private static long heap() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
