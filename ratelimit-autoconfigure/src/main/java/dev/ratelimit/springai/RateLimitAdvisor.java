package dev.ratelimit.springai;

import dev.ratelimit.CallOptions;
import org.springframework.ai.chat.client.ChatClientRequest;
import org.springframework.ai.chat.client.ChatClientResponse;
import org.springframework.ai.chat.client.advisor.api.CallAdvisor;
import org.springframework.ai.chat.client.advisor.api.CallAdvisorChain;
import org.springframework.ai.chat.client.advisor.api.StreamAdvisor;
import org.springframework.ai.chat.client.advisor.api.StreamAdvisorChain;
import org.springframework.core.Ordered;
import reactor.core.publisher.Flux;

/**
 * Gives a {@code ChatClient} call its options, whichever model serves it.
 *
 * @param options the priority, deadline and the rest
 */
public record RateLimitAdvisor(CallOptions options) implements CallAdvisor, StreamAdvisor {

    @Override
    public ChatClientResponse adviseCall(ChatClientRequest request, CallAdvisorChain chain) {
        return options.apply(() -> chain.nextCall(request));
    }

    @Override
    public Flux<ChatClientResponse> adviseStream(ChatClientRequest request, StreamAdvisorChain chain) {
        Flux<ChatClientResponse> responses =
                chain.nextStream(request).contextWrite(context -> context.put(CallOptions.class, options));
        // The SDKs know no Reactor context, and start their request on the subscribing thread.
        return Flux.from(subscriber -> options.apply(() -> {
            responses.subscribe(subscriber);
            return true;
        }));
    }

    @Override
    public String getName() {
        return "RateLimitAdvisor";
    }

    /** Just before the model, so that no other advisor changes threads in between. */
    @Override
    public int getOrder() {
        return Ordered.LOWEST_PRECEDENCE - 1;
    }
}
