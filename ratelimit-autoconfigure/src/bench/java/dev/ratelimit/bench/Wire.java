package dev.ratelimit.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import okhttp3.Interceptor;
import okhttp3.Protocol;
import okhttp3.Response;
import okhttp3.ResponseBody;
import okio.BufferedSink;
import okio.Okio;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.client.ClientHttpRequestFactory;
import org.springframework.http.client.reactive.ClientHttpConnector;
import org.springframework.mock.http.client.reactive.MockClientHttpRequest;
import org.springframework.mock.http.client.reactive.MockClientHttpResponse;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** A provider in memory for each client, so that only the clients' own work is timed. */
record Wire(Map<String, String> headers, byte[] body) {

    static final String URL = "https://api.openai.com/v1/chat/completions";
    private static final int PACKET = 8192;
    private static final String USAGE =
            "\"usage\":{\"prompt_tokens\":250,\"completion_tokens\":150,\"total_tokens\":400,\"prompt_tokens_details\":{\"cached_tokens\":0}}";

    /** A 1 KB answer, or a stream of this many events. The limits are far above any load. */
    static Wire of(int events) {
        Map<String, String> headers = new LinkedHashMap<>(Map.of(
                "content-type",
                events == 0 ? "application/json" : "text/event-stream",
                "date",
                "Sat, 02 Jan 2027 10:00:00 GMT",
                "x-request-id",
                "req_0123456789abcdef",
                "openai-organization",
                "org-x"));
        for (String unit : List.of("requests", "tokens")) {
            headers.putAll(Map.of(
                    "x-ratelimit-limit-" + unit,
                    "90000000000000",
                    "x-ratelimit-remaining-" + unit,
                    "89999999990000",
                    "x-ratelimit-reset-" + unit,
                    "0s"));
        }
        String start =
                "{\"id\":\"chatcmpl-1\",\"object\":\"chat.completion\",\"created\":1,\"model\":\"gpt-4.1\",\"choices\":[";
        String body = events == 0
                ? start + "{\"index\":0,\"message\":{\"role\":\"assistant\",\"content\":\"" + "An answer. ".repeat(65)
                        + "\"},\"finish_reason\":\"stop\"}]," + USAGE + "}"
                : ("data: " + start
                                        + "{\"index\":0,\"delta\":{\"content\":\" word\"},\"finish_reason\":null}],\"usage\":null}\n\n")
                                .repeat(events)
                        + "data: " + start + "]," + USAGE + "}\n\ndata: [DONE]\n\n";
        return new Wire(headers, body.getBytes(UTF_8));
    }

    /** A chat request of about this size, in messages of at most 2 KB. */
    static byte[] request(int size) {
        String text = "A line of a prompt.\\n".repeat(Math.min(size, 2000) / 2 / 21);
        String message = "{\"role\":\"user\",\"content\":\"" + text + text + "\"}";
        return ("{\"model\":\"gpt-4.1\",\"max_tokens\":500,\"messages\":["
                        + String.join(",", Collections.nCopies(Math.max(1, size / message.length()), message)) + "]}")
                .getBytes(UTF_8);
    }

    ClientHttpConnector connector() {
        return (method, uri, write) -> Mono.defer(() -> {
            MockClientHttpRequest request = new MockClientHttpRequest(method, uri);
            request.setWriteHandler(
                    sent -> sent.doOnNext(DataBufferUtils::release).then());
            MockClientHttpResponse response = new MockClientHttpResponse(200);
            response.getHeaders().setAll(headers);
            response.setBody(Flux.range(0, (body.length + PACKET - 1) / PACKET)
                    .map(i -> DefaultDataBufferFactory.sharedInstance.wrap(
                            ByteBuffer.wrap(body, i * PACKET, Math.min(PACKET, body.length - i * PACKET)))));
            return write.apply(request).thenReturn(response);
        });
    }

    ClientHttpRequestFactory factory() {
        return (uri, method) -> {
            var request = new org.springframework.mock.http.client.MockClientHttpRequest(method, uri);
            var response = new org.springframework.mock.http.client.MockClientHttpResponse(body, 200);
            response.getHeaders().setAll(headers);
            request.setResponse(response);
            return request;
        };
    }

    Interceptor interceptor() {
        okhttp3.Headers all = okhttp3.Headers.of(headers);
        okhttp3.MediaType type = okhttp3.MediaType.get(headers.get("content-type"));
        return chain -> {
            try (BufferedSink sink = Okio.buffer(Okio.blackhole())) {
                chain.request().body().writeTo(sink);
            }
            return new Response.Builder()
                    .request(chain.request())
                    .protocol(Protocol.HTTP_1_1)
                    .code(200)
                    .message("OK")
                    .headers(all)
                    .body(ResponseBody.create(Okio.buffer(Okio.source(new ByteArrayInputStream(body))), type, -1))
                    .build();
        };
    }
}
