package dev.ratelimit.support;

import com.anthropic.client.AnthropicClient;
import com.anthropic.client.okhttp.AnthropicOkHttpClient;
import com.anthropic.models.messages.MessageCreateParams;
import com.openai.client.OpenAIClient;
import com.openai.client.okhttp.OpenAIOkHttpClient;
import com.openai.models.chat.completions.ChatCompletionCreateParams;
import dev.langchain4j.http.client.jdk.JdkHttpClientBuilder;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.openai.OpenAiStreamingChatModel;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.anthropic.RateLimitAnthropicInterceptor;
import dev.ratelimit.langchain4j.LangChain4jClients;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.eclipse.jetty.http2.client.HTTP2Client;
import org.eclipse.jetty.http2.client.transport.HttpClientTransportOverHTTP2;
import org.springframework.ai.anthropic.AnthropicChatModel;
import org.springframework.ai.anthropic.AnthropicChatOptions;
import org.springframework.ai.chat.model.ChatModel;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.chat.prompt.Prompt;
import org.springframework.ai.google.genai.GoogleGenAiChatModel;
import org.springframework.ai.google.genai.GoogleGenAiChatOptions;
import org.springframework.ai.ollama.OllamaChatModel;
import org.springframework.ai.ollama.api.OllamaChatOptions;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.ai.openai.OpenAiChatOptions;
import org.springframework.context.ApplicationContext;
import org.springframework.http.MediaType;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.http.client.JettyClientHttpRequestFactory;
import org.springframework.http.client.ReactorClientHttpRequestFactory;
import org.springframework.http.client.reactive.JdkClientHttpConnector;
import org.springframework.http.client.reactive.JettyClientHttpConnector;
import org.springframework.http.client.reactive.ReactorClientHttpConnector;
import org.springframework.web.client.RestClient;
import org.springframework.web.client.support.RestClientAdapter;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.reactive.function.client.support.WebClientAdapter;
import org.springframework.web.service.annotation.PostExchange;
import org.springframework.web.service.invoker.HttpExchangeAdapter;
import org.springframework.web.service.invoker.HttpServiceProxyFactory;
import reactor.netty.http.HttpProtocol;
import reactor.netty.http.client.HttpClient;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeAsyncClient;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient;

/**
 * One way to call a model, through the real library. Both functions take a model's name and return text that
 * holds the answer.
 */
public record Client(String name, UnaryOperator<String> call, UnaryOperator<String> stream, boolean reroutes) {

    private static final String CHAT = "/v1/chat/completions";
    public static final String PROMPT = "prompt-MARKER";

    /** A model whose name starts with this is asked for a background job, by the clients that can ask for one. */
    public static final String EFFECTS = "effects ";

    interface Chats {
        @PostExchange(value = CHAT, headers = "Authorization=Bearer key-a")
        String send(@org.springframework.web.bind.annotation.RequestBody Map<String, Object> body);
    }

    @Override
    public String toString() {
        return name;
    }

    public static Map<String, Object> body(String model, boolean stream) {
        return Map.of(
                "model",
                model,
                "stream",
                stream,
                "background",
                model.startsWith(EFFECTS),
                "messages",
                List.of(Map.of("role", "user", "content", PROMPT)));
    }

    public static List<Client> all(ApplicationContext context, String url) {
        WebClient web = context.getBean(WebClient.Builder.class).baseUrl(url).build();
        RestClient rest = context.getBean(RestClient.Builder.class).baseUrl(url).build();
        var openAi = OpenAIOkHttpClient.builder().baseUrl(url + "/v1").apiKey("key-a");
        var anthropic = AnthropicOkHttpClient.builder().baseUrl(url).apiKey("key-a");
        context.getBeanProvider(RateLimitOkHttpInterceptor.class).ifAvailable(openAi::addInterceptor);
        context.getBeanProvider(RateLimitAnthropicInterceptor.class).ifAvailable(anthropic::addInterceptor);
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
                exchange("@HttpExchange on WebClient", WebClientAdapter.create(web)),
                exchange("@HttpExchange on RestClient", RestClientAdapter.create(rest)),
                springAi(
                        "Spring AI OpenAI",
                        context.getBean(OpenAiChatModel.class),
                        model -> OpenAiChatOptions.builder()
                                .model(model)
                                .extraBody(Map.of("background", model.startsWith(EFFECTS)))
                                .build()),
                springAi(
                        "Spring AI Anthropic",
                        context.getBean(AnthropicChatModel.class),
                        model -> AnthropicChatOptions.builder()
                                .model(model)
                                .maxTokens(16)
                                .build()),
                springAi(
                        "Spring AI Ollama",
                        context.getBean(OllamaChatModel.class),
                        model -> OllamaChatOptions.builder().model(model).build()),
                springAi(
                        "Spring AI Google",
                        context.getBean(GoogleGenAiChatModel.class),
                        model -> GoogleGenAiChatOptions.builder()
                                .model(model.replace(' ', '-'))
                                .build()),
                new Client(
                        "Bedrock",
                        model -> CloudClients.converse(context.getBean(BedrockRuntimeClient.class), model),
                        model -> CloudClients.converseStream(context.getBean(BedrockRuntimeAsyncClient.class), model),
                        false),
                openAi(openAi.build()),
                anthropic(anthropic.build()),
                langChain4j(context.getBeanProvider(LangChain4jClients.class).getIfAvailable(), url));
    }

    /** Further clients for a server with TLS. */
    static List<Client> forTls(ApplicationContext context, String url) {
        WebClient.Builder web = context.getBean(WebClient.Builder.class).baseUrl(url);
        RestClient.Builder rest = context.getBean(RestClient.Builder.class).baseUrl(url);
        return List.of(
                web(
                        "WebClient on Reactor Netty with HTTP/2",
                        web.clone()
                                .clientConnector(new ReactorClientHttpConnector(
                                        HttpClient.create().protocol(HttpProtocol.H2)))
                                .build()),
                web(
                        "WebClient on Jetty",
                        web.clone()
                                .clientConnector(new JettyClientHttpConnector())
                                .build()),
                rest(
                        "RestClient on Jetty with HTTP/2",
                        rest.clone()
                                .requestFactory(
                                        new JettyClientHttpRequestFactory(new org.eclipse.jetty.client.HttpClient(
                                                new HttpClientTransportOverHTTP2(new HTTP2Client()))))
                                .build()),
                rest(
                        "RestClient on Jetty",
                        rest.requestFactory(new JettyClientHttpRequestFactory()).build()));
    }

    public static Client web(String name, WebClient client) {
        BiFunction<String, Boolean, String> send = (model, stream) -> client.post()
                .uri(CHAT)
                .header("Authorization", "Bearer key-a")
                .bodyValue(body(model, stream))
                .retrieve()
                .bodyToFlux(String.class)
                .collect(Collectors.joining())
                .block();
        return new Client(name, model -> send.apply(model, false), model -> send.apply(model, true), true);
    }

    public static Client rest(String name, RestClient client) {
        BiFunction<String, Boolean, String> send = (model, stream) -> client.post()
                .uri(CHAT)
                .header("Authorization", "Bearer key-a")
                .contentType(MediaType.APPLICATION_JSON)
                .body(body(model, stream))
                .retrieve()
                .body(String.class);
        return new Client(name, model -> send.apply(model, false), model -> send.apply(model, true), true);
    }

    private static Client exchange(String name, HttpExchangeAdapter adapter) {
        Chats chats = HttpServiceProxyFactory.builderFor(adapter).build().createClient(Chats.class);
        return new Client(name, model -> chats.send(body(model, false)), model -> chats.send(body(model, true)), true);
    }

    private static Client springAi(String name, ChatModel chat, Function<String, ChatOptions> options) {
        return new Client(
                name,
                model -> chat.call(new Prompt(PROMPT, options.apply(model)))
                        .getResult()
                        .getOutput()
                        .getText(),
                model -> chat.stream(new Prompt(PROMPT, options.apply(model)))
                        .map(response -> String.valueOf(response.getResults()))
                        .collect(Collectors.joining())
                        .block(),
                !name.endsWith("Ollama"));
    }

    private static Client openAi(OpenAIClient client) {
        Function<String, ChatCompletionCreateParams> request = model -> ChatCompletionCreateParams.builder()
                .model(model)
                .addUserMessage(PROMPT)
                .putAdditionalBodyProperty("background", com.openai.core.JsonValue.from(model.startsWith(EFFECTS)))
                .build();
        return new Client(
                "openai-java",
                model -> client.async()
                        .chat()
                        .completions()
                        .create(request.apply(model))
                        .join()
                        .toString(),
                model -> {
                    try (var events = client.chat().completions().createStreaming(request.apply(model))) {
                        return events.stream().map(Object::toString).collect(Collectors.joining());
                    }
                },
                true);
    }

    private static Client anthropic(AnthropicClient client) {
        Function<String, MessageCreateParams> request = model -> MessageCreateParams.builder()
                .model(model)
                .maxTokens(16)
                .addUserMessage(PROMPT)
                .putAdditionalBodyProperty("background", com.anthropic.core.JsonValue.from(model.startsWith(EFFECTS)))
                .build();
        return new Client(
                "anthropic-java",
                model -> client.async()
                        .messages()
                        .create(request.apply(model))
                        .join()
                        .toString(),
                model -> {
                    try (var events = client.messages().createStreaming(request.apply(model))) {
                        return events.stream().map(Object::toString).collect(Collectors.joining());
                    }
                },
                true);
    }

    private static Client langChain4j(LangChain4jClients clients, String url) {
        return new Client(
                "LangChain4j",
                model -> dev.langchain4j.model.openai.OpenAiChatModel.builder()
                        .baseUrl(url + "/v1")
                        .apiKey("key-a")
                        .modelName(model)
                        .httpClientBuilder(clients == null ? new JdkHttpClientBuilder() : clients.builder())
                        .build()
                        .chat(PROMPT),
                model -> {
                    CompletableFuture<String> text = new CompletableFuture<>();
                    OpenAiStreamingChatModel.builder()
                            .baseUrl(url + "/v1")
                            .apiKey("key-a")
                            .modelName(model)
                            .httpClientBuilder(clients == null ? new JdkHttpClientBuilder() : clients.builder())
                            .build()
                            .chat(PROMPT, new StreamingChatResponseHandler() {
                                @Override
                                public void onCompleteResponse(
                                        dev.langchain4j.model.chat.response.ChatResponse response) {
                                    text.complete(response.aiMessage().text());
                                }

                                @Override
                                public void onError(Throwable error) {
                                    text.completeExceptionally(error);
                                }
                            });
                    return text.join();
                },
                true);
    }

    public static CallOutcome outcomeOf(Throwable failure) {
        return CallOutcome.from(failure).orElseThrow(() -> new AssertionError("No outcome", failure));
    }
}
