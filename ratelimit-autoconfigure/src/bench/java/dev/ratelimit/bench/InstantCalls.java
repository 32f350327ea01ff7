package dev.ratelimit.bench;

import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.support.Apps;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.http.MediaType;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.netty.DisposableServer;
import reactor.netty.http.server.HttpServer;

/** Calls that are answered at once under a huge stated limit, over sockets, in a real application. Each round starts cold. */
final class InstantCalls {

    private static final int CALLS = 30_000;
    private static final int WIDTH = 64;
    private static final int ROUNDS = 3;

    private InstantCalls() {}

    static void run() {
        Wire wire = Wire.of(0);
        DisposableServer server = HttpServer.create()
                .host("127.0.0.1")
                .handle((request, response) -> {
                    wire.headers().forEach(response::header);
                    return request.receive()
                            .then()
                            .then(response.sendByteArray(Mono.just(wire.body())).then());
                })
                .bindNow();
        String url = "http://127.0.0.1:" + server.port();
        try (ConfigurableApplicationContext off = Apps.bare(url);
                ConfigurableApplicationContext on =
                        Apps.start(url, List.of(), "ratelimit.providers.fake.type=openai")) {
            HandMade handMade = new HandMade();
            Runnable bareWeb = () -> webClient(off.getBean(WebClient.Builder.class), url);
            Runnable bareRest = () -> restClient(off.getBean(RestClient.Builder.class), url);
            compare("WebClient, starter", bareWeb, cold(on, () -> webClient(on.getBean(WebClient.Builder.class), url)));
            compare(
                    "WebClient, hand-made",
                    bareWeb,
                    () -> webClient(off.getBean(WebClient.Builder.class).filter(handMade.filter(false)), url));
            compare(
                    "RestClient, starter",
                    bareRest,
                    cold(on, () -> restClient(on.getBean(RestClient.Builder.class), url)));
            compare(
                    "RestClient, hand-made",
                    bareRest,
                    () -> restClient(
                            off.getBean(RestClient.Builder.class).requestInterceptor(handMade.restInterceptor(false)),
                            url));
            compare("Spring AI, starter", () -> springAi(off), cold(on, () -> springAi(on)));
        }
    }

    private static Runnable cold(ApplicationContext application, Runnable job) {
        return () -> {
            application.getBean(Admission.class).controls().reset(_ -> true);
            job.run();
        };
    }

    private static void compare(String name, Runnable bareJob, Runnable job) {
        double[] ratios = DoubleStream.generate(() -> {
                    double bare = seconds(bareJob);
                    double limited = seconds(job);
                    System.out.printf("bare %.2f s, limited %.2f s%n", bare, limited);
                    return limited / bare;
                })
                .skip(2)
                .limit(ROUNDS)
                .sorted()
                .toArray();
        System.out.printf(
                "%s over bare: median %.2f (%.2f to %.2f)%n", name, ratios[ROUNDS / 2], ratios[0], ratios[ROUNDS - 1]);
    }

    private static double seconds(Runnable job) {
        long start = System.nanoTime();
        job.run();
        return (System.nanoTime() - start) / 1e9;
    }

    private static void webClient(WebClient.Builder builder, String url) {
        WebClient client = builder.build();
        byte[] body = Wire.request(1024);
        Flux.range(0, CALLS)
                .flatMap(
                        _ -> client.post()
                                .uri(url + "/v1/chat/completions")
                                .header("Authorization", "Bearer k")
                                .contentType(MediaType.APPLICATION_JSON)
                                .bodyValue(body)
                                .retrieve()
                                .bodyToMono(String.class),
                        WIDTH)
                .blockLast();
    }

    private static void restClient(RestClient.Builder builder, String url) {
        RestClient client = builder.build();
        byte[] body = Wire.request(1024);
        onThreads(() -> client.post()
                .uri(url + "/v1/chat/completions")
                .header("Authorization", "Bearer k")
                .contentType(MediaType.APPLICATION_JSON)
                .body(body)
                .retrieve()
                .body(String.class));
    }

    private static void springAi(ApplicationContext application) {
        OpenAiChatModel model = application.getBean(OpenAiChatModel.class);
        String prompt = "word ".repeat(200);
        onThreads(() -> model.call(prompt));
    }

    private static void onThreads(Runnable call) {
        try (ExecutorService threads = Executors.newFixedThreadPool(WIDTH)) {
            Stream.generate(() -> CompletableFuture.runAsync(call, threads))
                    .limit(CALLS)
                    .toList()
                    .forEach(CompletableFuture::join);
        }
    }
}
