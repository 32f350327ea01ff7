package dev.ratelimit.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import java.io.IOException;
import java.util.List;
import okhttp3.MediaType;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import org.springframework.context.ApplicationContext;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.HttpMethod;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.http.client.ReactorClientHttpRequestFactory;
import org.springframework.http.client.reactive.JdkClientHttpConnector;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.WebClient;

/** A client that can send anything anywhere. It returns the status and the start of the body, and then lets go. */
public record PlainClient(String name, Send send) {

    public interface Send {
        String to(String method, String url, String json, int mostBytes) throws IOException;
    }

    public static List<PlainClient> all(ApplicationContext context) {
        WebClient web = context.getBean(WebClient.Builder.class).build();
        RestClient rest = context.getBean(RestClient.Builder.class).build();
        OkHttpClient.Builder okHttp = new OkHttpClient.Builder()
                .authenticator((route, response) -> response.request()
                        .newBuilder()
                        .header("Authorization", "Bearer fresh")
                        .build());
        context.getBeanProvider(RateLimitOkHttpInterceptor.class).ifAvailable(okHttp::addInterceptor);
        return List.of(
                web("WebClient on Reactor Netty", web),
                web(
                        "WebClient on the JDK client",
                        web.mutate()
                                .clientConnector(new JdkClientHttpConnector())
                                .build()),
                rest("RestClient on Apache", rest),
                rest(
                        "RestClient on the JDK client",
                        rest.mutate()
                                .requestFactory(new JdkClientHttpRequestFactory())
                                .build()),
                rest(
                        "RestClient on Reactor Netty",
                        rest.mutate()
                                .requestFactory(new ReactorClientHttpRequestFactory())
                                .build()),
                okHttp(okHttp.build()));
    }

    private static PlainClient web(String name, WebClient client) {
        return new PlainClient(name, (method, url, json, most) -> {
            WebClient.RequestBodySpec request =
                    client.method(HttpMethod.valueOf(method)).uri(url).header("Content-Type", "application/json");
            return (json == null ? request : request.bodyValue(json))
                    .exchangeToMono(response -> DataBufferUtils.join(
                                    DataBufferUtils.takeUntilByteCount(response.bodyToFlux(DataBuffer.class), most))
                            .map(buffer -> {
                                String text = buffer.toString(UTF_8);
                                DataBufferUtils.release(buffer);
                                return text;
                            })
                            .defaultIfEmpty("")
                            .map(text -> response.statusCode().value() + " " + text))
                    .block();
        });
    }

    private static PlainClient rest(String name, RestClient client) {
        return new PlainClient(name, (method, url, json, most) -> {
            RestClient.RequestBodySpec request =
                    client.method(HttpMethod.valueOf(method)).uri(url).header("Content-Type", "application/json");
            return (json == null ? request : request.body(json))
                    .exchange(
                            (sent, response) -> {
                                String text = response.getStatusCode().value() + " "
                                        + new String(response.getBody().readNBytes(most), UTF_8);
                                // Some clients read a body to its end in order to close it.
                                BlockingCall.HELPERS.execute(response::close);
                                return text;
                            },
                            false);
        });
    }

    private static PlainClient okHttp(OkHttpClient client) {
        return new PlainClient("OkHttp", (method, url, json, most) -> {
            RequestBody body = json == null ? null : RequestBody.create(json, MediaType.get("application/json"));
            try (Response response = client.newCall(
                            new Request.Builder().url(url).method(method, body).build())
                    .execute()) {
                return response.code() + " "
                        + new String(response.body().byteStream().readNBytes(most), UTF_8);
            }
        });
    }
}
