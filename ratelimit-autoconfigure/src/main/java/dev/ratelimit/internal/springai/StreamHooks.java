package dev.ratelimit.internal.springai;

import static java.util.Objects.requireNonNull;

import com.anthropic.client.AnthropicClientAsync;
import com.anthropic.models.messages.MessageCreateParams;
import com.openai.client.OpenAIClientAsync;
import com.openai.core.http.AsyncStreamResponse;
import com.openai.models.chat.completions.ChatCompletionCreateParams;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Watches;
import dev.ratelimit.internal.spring.ReactorContexts;
import io.micrometer.observation.contextpropagation.ObservationThreadLocalAccessor;
import java.lang.reflect.Proxy;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.framework.AopConfigException;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.BeansException;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.util.function.SingletonSupplier;
import reactor.core.publisher.Flux;
import reactor.core.publisher.SignalType;
import reactor.core.scheduler.Schedulers;

/**
 * Makes the streams of Spring AI's model beans cancellable while they wait.
 *
 * <p>Disposing an OpenAI or Anthropic stream does not reach OkHttp, the models are final, and they offer no hook. So the SDK client
 * inside each is replaced by a proxy that tags every stream with a watch, and cancels that on disposal.
 */
public final class StreamHooks implements BeanPostProcessor {

    private static final Logger LOG = LoggerFactory.getLogger(StreamHooks.class);
    private static final Set<String> SERVICES = Set.of("chat", "completions", "messages", "withRawResponse");

    private final Supplier<Engine> engine;

    public StreamHooks(BeanFactory beans) {
        this.engine = SingletonSupplier.of(() -> beans.getBean(Engine.class));
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        try {
            switch (bean.getClass().getName()) {
                case "org.springframework.ai.openai.OpenAiChatModel" -> hook(bean, "openAiClientAsync", new OpenAi());
                case "org.springframework.ai.anthropic.AnthropicChatModel" -> {
                    // Its default waits on Reactor's few shared threads, which a batch would use up.
                    new DirectFieldAccessor(bean).setPropertyValue("streamWithAsyncClient", true);
                    hook(bean, "anthropicClientAsync", new Anthropic());
                }
                case "org.springframework.ai.ollama.OllamaChatModel",
                        "org.springframework.ai.deepseek.DeepSeekChatModel",
                        "org.springframework.ai.mistralai.MistralAiChatModel" -> {
                    return signalling(bean, false);
                }
                case "org.springframework.ai.google.genai.GoogleGenAiChatModel",
                        "org.springframework.ai.bedrock.converse.BedrockProxyChatModel" -> {
                    return signalling(bean, true);
                }
                default -> {}
            }
        } catch (BeansException | AopConfigException e) {
            LOG.warn(
                    "This version of Spring AI is not known: a stream of '{}' that is disposed while it waits is still sent",
                    name);
        }
        return bean;
    }

    /**
     * These streams lose a cancellation between their operators, so it goes round them. One that {@code blocks} makes its
     * request on the subscribing thread, which must not be an event loop.
     */
    private Object signalling(Object model, boolean blocks) {
        ProxyFactory proxy = new ProxyFactory(model);
        proxy.setProxyTargetClass(true);
        proxy.addAdvice((org.aopalliance.intercept.MethodInterceptor) invocation -> {
            Object result = invocation.proceed();
            return !(result instanceof Flux<?> stream)
                    ? result
                    : Flux.deferContextual(chain -> {
                        CallContext context = engine.get().resolvers().apply(ReactorContexts.read(chain));
                        String id = engine.get()
                                .watches()
                                .open(context, chain.getOrDefault(ObservationThreadLocalAccessor.KEY, null));
                        Flux<?> watched = ReactorContexts.between(
                                stream.contextWrite(written -> written.put(Watches.ID, id)),
                                new ReactorContexts.Place(blocks ? context.watched(id) : context, false),
                                ReactorContexts.Place.current());
                        return (blocks && Schedulers.isInNonBlockingThread()
                                        ? watched.subscribeOn(Schedulers.fromExecutor(BlockingCall.HELPERS))
                                        : watched)
                                .doFinally(signal -> engine.get().watches().close(id, signal == SignalType.CANCEL));
                    });
        });
        return proxy.getProxy(model.getClass().getClassLoader());
    }

    private interface Sdk {
        Class<?> client();

        Object withWatch(Object parameters, String id);

        Object watched(Object stream, Consumer<Boolean> close);
    }

    private void hook(Object model, String field, Sdk sdk) {
        DirectFieldAccessor fields = new DirectFieldAccessor(model);
        fields.setPropertyValue(field, proxy(sdk.client(), requireNonNull(fields.getPropertyValue(field)), sdk));
    }

    private Object proxy(Class<?> type, Object target, Sdk sdk) {
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) -> {
            if (!method.getName().equals("createStreaming")) {
                Object result = AopUtils.invokeJoinpointUsingReflection(target, method, arguments);
                return result != null && SERVICES.contains(method.getName())
                        ? proxy(method.getReturnType(), result, sdk)
                        : result;
            }
            Watches watches = engine.get().watches();
            String id = watches.open(
                    engine.get().resolvers().apply(CallContext.current()),
                    ObservationThreadLocalAccessor.getInstance().getValue());
            arguments[0] = sdk.withWatch(arguments[0], id);
            try {
                return sdk.watched(
                        requireNonNull(AopUtils.invokeJoinpointUsingReflection(target, method, arguments)),
                        cancel -> watches.close(id, cancel));
            } catch (RuntimeException e) {
                watches.close(id, false);
                throw e;
            }
        });
    }

    private static final class OpenAi implements Sdk {
        @Override
        public Class<?> client() {
            return OpenAIClientAsync.class;
        }

        @Override
        public Object withWatch(Object parameters, String id) {
            return parameters instanceof ChatCompletionCreateParams chat
                    ? chat.toBuilder().putAdditionalHeader(Watches.ID, id).build()
                    : parameters;
        }

        @Override
        public Object watched(Object stream, Consumer<Boolean> close) {
            AsyncStreamResponse<?> response = (AsyncStreamResponse<?>) stream;
            // Completes on close as well as at the end, and cancelling a call that has ended does nothing.
            response.onCompleteFuture().whenComplete((done, error) -> close.accept(true));
            return response;
        }
    }

    private static final class Anthropic implements Sdk {
        @Override
        public Class<?> client() {
            return AnthropicClientAsync.class;
        }

        @Override
        public Object withWatch(Object parameters, String id) {
            return parameters instanceof MessageCreateParams message
                    ? message.toBuilder().putAdditionalHeader(Watches.ID, id).build()
                    : parameters;
        }

        @Override
        public Object watched(Object stream, Consumer<Boolean> close) {
            if (stream instanceof CompletableFuture<?> future) {
                future.whenComplete((response, error) -> close.accept(future.isCancelled()));
            } else {
                ((com.anthropic.core.http.AsyncStreamResponse<?>) stream)
                        .onCompleteFuture()
                        .whenComplete((done, error) -> close.accept(true));
            }
            return stream;
        }
    }
}
