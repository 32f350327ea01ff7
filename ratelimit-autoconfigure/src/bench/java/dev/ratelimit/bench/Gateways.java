package dev.ratelimit.bench;

import static org.awaitility.Awaitility.await;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.support.RedisServer;
import dev.ratelimit.testkit.BareEnforcer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.webclient.RateLimitFilter;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.util.FileSystemUtils;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Batches through real gateways on loopback. docs/performance.md says what must be installed. */
final class Gateways {

    private static final int CALLS = 250;
    private static final int TOKENS = 100;
    private static final double LATENCY = 0.1;
    private static final Quota UPSTREAM = Quota.perMinute(600, 0).withFilled(0.05);

    /** With these, a batch needs two of the router's clock minutes. */
    private static final String OWN_RPM = "rpm: 150";

    private static final String OWN_TPM = "tpm: 15000";

    private record Job(String name, String type, boolean stream, String limit) {

        String model() {
            return (limit.isEmpty() ? "upstream" : limit.substring(0, 3)) + "-" + type + "-" + stream;
        }
    }

    private Gateways() {}

    /** With no names, all of litellm, express and nginx. */
    static void run(List<String> names) throws Exception {
        try (FakeProvider open = provider(Quota.unlimited())) {
            // So that loading classes is no part of the first job.
            WebClient client = client("auto", open.baseUrl(), new AtomicInteger());
            Flux.range(0, CALLS)
                    .flatMap(call -> send(client, open.baseUrl(), "warm", false))
                    .blockLast();
        }
        Path folder = Files.createTempDirectory("gateways");
        System.out.println("| Gateway | Type | Streamed | Lost | Refused | Time over ideal |");
        try {
            for (String name : names.isEmpty() ? List.of("litellm", "express", "nginx") : names) {
                switch (name) {
                    case "litellm" -> liteLlm(folder);
                    case "express" -> express(folder);
                    case "nginx" -> nginx(folder);
                    default -> throw new IllegalArgumentException(name);
                }
            }
        } finally {
            ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
            FileSystemUtils.deleteRecursively(folder);
        }
    }

    private static void liteLlm(Path folder) throws Exception {
        try (FakeProvider limited = provider(UPSTREAM);
                FakeProvider open = provider(Quota.unlimited())) {
            List<Job> jobs = Stream.of("", OWN_RPM, OWN_TPM)
                    .flatMap(limit -> Stream.of("auto", "litellm")
                            .flatMap(type -> Stream.of(false, true)
                                    .map(stream -> new Job(
                                            "LiteLLM, "
                                                    + (limit.isEmpty() ? "600 a minute upstream" : "`" + limit + "`"),
                                            type,
                                            stream,
                                            limit))))
                    .toList();
            String models = jobs.stream()
                    .map(job ->
                            "  - {model_name: %1$s, litellm_params: {model: openai/%1$s, api_base: '%2$s/v1', api_key: k, %3$s}}\n"
                                    .formatted(
                                            job.model(), (job.limit.isEmpty() ? limited : open).baseUrl(), job.limit))
                    .collect(Collectors.joining());
            Files.writeString(
                    folder.resolve("litellm.yml"),
                    "model_list:\n" + models + "  - {model_name: warm, litellm_params: {model: openai/warm, api_base: '"
                            + open.baseUrl() + "/v1', api_key: k}}\n"
                            + "router_settings: {optional_pre_call_checks: [enforce_model_rate_limits]}\n");
            // The proxy imports single sign-on whether or not it is used.
            Path signOn = Files.createDirectories(folder.resolve("fastapi_sso/sso"));
            Files.writeString(signOn.resolve("base.py"), "class OpenID: pass\nclass DiscoveryDocument: pass\n");
            Files.writeString(signOn.resolve("microsoft.py"), "class MicrosoftSSO: pass\n");
            int port = RedisServer.freePort();
            String url = start(
                    folder,
                    port,
                    "litellm",
                    "--config",
                    "litellm.yml",
                    "--host",
                    "127.0.0.1",
                    "--port",
                    "" + port,
                    "--telemetry",
                    "False");
            // The gateway takes seconds over its first calls, which is no part of any limit.
            Stream.of(false, true)
                    .forEach(stream -> send(WebClient.create(), url, "warm", stream)
                            .repeat(20)
                            .blockLast());
            BareEnforcer.Ask ask = new BareEnforcer.Ask(TOKENS, 0, 0, LATENCY);
            for (Job job : jobs.subList(0, 4)) {
                measure(job, url, start -> {
                    BareEnforcer enforcer = new BareEnforcer(Dialect.OPENAI, UPSTREAM, 0);
                    double now = 0;
                    for (int call = 0; call < CALLS; call++, enforcer.take(ask)) {
                        while (!enforcer.fits(ask, now)) {
                            now += 1e-3;
                        }
                    }
                    return now;
                });
            }
            // Each starts in a second of its own, since the gateway has only one core.
            for (List<Job> round : List.of(jobs.subList(4, 8), jobs.subList(8, 12))) {
                Thread.sleep(Math.floorMod(6000 - System.currentTimeMillis(), 60_000));
                Flux.fromIterable(round)
                        .delayElements(Duration.ofSeconds(4))
                        .flatMap(job -> Mono.fromRunnable(() -> measure(job, url, start -> 60 - start % 60))
                                .subscribeOn(Schedulers.boundedElastic()))
                        .blockLast();
            }
            System.out.println(
                    "The provider behind LiteLLM refused " + limited.refused() + " of " + limited.requests());
        }
    }

    private static void express(Path folder) throws Exception {
        Files.writeString(folder.resolve("express.js"), """
                const { rateLimit } = require('express-rate-limit');
                const [port, form] = process.argv.slice(2);
                require('express')()
                  .use(rateLimit({ windowMs: 5000, limit: 50, legacyHeaders: form === 'legacy', standardHeaders: form !== 'legacy' && form }))
                  .use((request, response) => setTimeout(() => response.json({}), 100))
                  .listen(port, '127.0.0.1');
                """);
        for (String form : List.of("legacy", "draft-6", "draft-7", "draft-8")) {
            int port = RedisServer.freePort();
            measure(
                    new Job("express-rate-limit, 50 in 5 s, " + form, "auto", false, ""),
                    start(folder, port, "node", "express.js", "" + port, form),
                    start -> 5.0 * (CALLS / 50 - 1));
        }
    }

    private static void nginx(Path folder) throws Exception {
        try (FakeProvider open = provider(Quota.unlimited())) {
            int port = RedisServer.freePort();
            Files.writeString(folder.resolve("nginx.conf"), """
                    daemon off; master_process off; pid nginx.pid; error_log /dev/null; events {}
                    http {
                      access_log off; limit_req_zone $binary_remote_addr zone=all:1m rate=10r/s; limit_req_status 429;
                      client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
                      server { listen 127.0.0.1:%d; location / { limit_req zone=all burst=20 nodelay; proxy_pass %s; } }
                    }
                    """.formatted(port, open.baseUrl()));
            measure(
                    new Job("nginx, 10 a second, no headers", "auto", false, ""),
                    start(folder, port, "nginx", "-p", folder.toString(), "-c", "nginx.conf"),
                    start -> (CALLS - 21) / 10.0);
        }
    }

    private static FakeProvider provider(Quota quota) {
        return FakeProvider.start(Dialect.OPENAI, quota).latency(Ticker.duration(LATENCY), Ticker.duration(LATENCY));
    }

    private static String start(Path folder, int port, String... command) throws IOException {
        ProcessBuilder process = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD);
        process.environment().putAll(Map.of("PYTHONPATH", folder.toString(), "LITELLM_LOCAL_MODEL_COST_MAP", "True"));
        process.start();
        await().atMost(Duration.ofMinutes(1))
                .ignoreExceptions()
                .untilAsserted(() -> new Socket("127.0.0.1", port).close());
        return "http://127.0.0.1:" + port;
    }

    /** {@code lastSend} is when the ideal client sends its last call, given the start in seconds since the epoch. */
    private static void measure(Job job, String url, DoubleUnaryOperator lastSend) {
        AtomicInteger refused = new AtomicInteger();
        WebClient client = client(job.type, url, refused);
        double start = System.currentTimeMillis() / 1000.0;
        long lost = Flux.range(0, CALLS)
                .flatMap(call -> send(client, url, job.model(), job.stream))
                .filter(answered -> !answered)
                .count()
                .block();
        System.out.printf(
                Locale.ROOT,
                "| %s | `%s` | %s | %d | %.1f%% | %.2f |%n",
                job.name,
                job.type,
                job.stream ? "yes" : "no",
                lost,
                100.0 * refused.get() / CALLS,
                (System.currentTimeMillis() / 1000.0 - start) / (lastSend.applyAsDouble(start) + LATENCY));
    }

    private static WebClient client(String type, String url, AtomicInteger refused) {
        return WebClient.builder()
                .filter(new RateLimitFilter(new Limiter(
                                new SystemTicker(),
                                BudgetStore.MEMORY,
                                Math::random,
                                "providers.p.base-url=" + url,
                                "providers.p.type=" + type)
                        .engine))
                .filter((request, next) -> next.exchange(request)
                        .doOnNext(response ->
                                refused.addAndGet(response.statusCode().value() == 429 ? 1 : 0)))
                .build();
    }

    private static Mono<Boolean> send(WebClient client, String url, String model, boolean stream) {
        return client.post()
                .uri(url + "/v1/chat/completions")
                .bodyValue(Map.of(
                        "model",
                        model,
                        "stream",
                        stream,
                        "messages",
                        List.of(Map.of("role", "user", "content", "abc ".repeat(TOKENS - 3)))))
                .retrieve()
                .bodyToMono(String.class)
                .thenReturn(true)
                .onErrorReturn(false);
    }
}
