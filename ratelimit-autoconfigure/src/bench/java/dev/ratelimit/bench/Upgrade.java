package dev.ratelimit.bench;

import dev.ratelimit.support.Apps;
import dev.ratelimit.support.RedisServer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;

/** A rolling upgrade: a released instance starts a job, and a current one joins it on the same Redis and key. */
public final class Upgrade {

    private static final int CALLS = 600;

    private Upgrade() {}

    static void run(String releasedClasses) throws IOException, InterruptedException {
        String current = System.getProperty("java.class.path");
        String released = Stream.of(current.split(File.pathSeparator))
                .map(entry -> Path.of(entry).endsWith("target/classes") ? releasedClasses : entry)
                .collect(Collectors.joining(File.pathSeparator));
        Quota quota = Quota.perMinute(2400, 0).withFilled(0.02);
        for (Map.Entry<String, Dialect> limit :
                Map.of("stated", Dialect.OPENAI, "hidden", Dialect.SILENT).entrySet()) {
            try (RedisServer redis = new RedisServer();
                    FakeProvider provider = FakeProvider.start(limit.getValue(), quota.withBurstSeconds(5))
                            .latency(Duration.ofMillis(300), Duration.ofMillis(900))) {
                Process old = start(released, provider, redis);
                while (provider.accepted() == 0 && old.isAlive()) {
                    Thread.sleep(50);
                }
                Process next = start(current, provider, redis);
                int failures = old.waitFor() + next.waitFor();
                System.out.printf(
                        "%s limit: %d of %d calls accepted, %d refused, %d instances failed%n",
                        limit.getKey(), provider.accepted(), 2 * CALLS, provider.refused(), failures);
            }
        }
    }

    private static Process start(String classPath, FakeProvider provider, RedisServer redis) throws IOException {
        String java = ProcessHandle.current().info().command().orElseThrow();
        return new ProcessBuilder(
                        java,
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        classPath,
                        Upgrade.class.getName(),
                        provider.baseUrl(),
                        "" + redis.port)
                .inheritIO()
                .start();
    }

    /** One instance. It uses only what the docs name, so it runs on either version. */
    public static void main(String[] args) {
        try (ConfigurableApplicationContext context = Apps.start(
                args[0],
                List.of(),
                "ratelimit.store=redis",
                "spring.data.redis.host=127.0.0.1",
                "spring.data.redis.port=" + args[1],
                "ratelimit.retry.initial-backoff=1s",
                "logging.level.root=warn")) {
            WebClient client = context.getBean(WebClient.Builder.class).build();
            Flux.range(0, CALLS)
                    .flatMap(
                            i -> client.post()
                                    .uri(args[0] + "/v1/chat/completions")
                                    .header("Authorization", "Bearer k")
                                    .bodyValue(Map.of("model", "m"))
                                    .retrieve()
                                    .toBodilessEntity(),
                            64)
                    .blockLast();
        }
    }
}
