package dev.ratelimit.springai;

import dev.ratelimit.CallOptions;
import dev.ratelimit.internal.springai.AdvisorChains;
import java.util.function.UnaryOperator;
import org.springframework.ai.chat.client.ChatClientRequest;
import org.springframework.ai.chat.client.ChatClientResponse;
import org.springframework.ai.chat.client.advisor.api.CallAdvisor;
import org.springframework.ai.chat.client.advisor.api.CallAdvisorChain;
import org.springframework.ai.chat.client.advisor.api.StreamAdvisor;
import org.springframework.ai.chat.client.advisor.api.StreamAdvisorChain;
import org.springframework.core.Ordered;
import reactor.core.publisher.Flux;

/**
 * Gives options to everything that a {@code ChatClient} call does: retrieval, the model and tools. A key is the model's alone.
 *
 * @param options the priority, deadline and the rest
 */
public record RateLimitAdvisor(CallOptions options) implements CallAdvisor, StreamAdvisor {

    @Override
    public ChatClientResponse adviseCall(ChatClientRequest request, CallAdvisorChain chain) {
        return AdvisorChains.call(this, request, chain, UnaryOperator.identity());
    }

    @Override
    public Flux<ChatClientResponse> adviseStream(ChatClientRequest request, StreamAdvisorChain chain) {
        return AdvisorChains.stream(this, request, chain, UnaryOperator.identity());
    }

    @Override
    public String getName() {
        return "RateLimitAdvisor";
    }

    @Override
    public int getOrder() {
        return Ordered.HIGHEST_PRECEDENCE + 1;
    }
}
