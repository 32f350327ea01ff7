package dev.ratelimit.internal.springai;

import dev.ratelimit.internal.call.CallContext;
import java.util.function.UnaryOperator;
import org.springframework.ai.chat.client.ChatClientRequest;
import org.springframework.ai.chat.client.ChatClientResponse;
import org.springframework.ai.chat.client.advisor.api.CallAdvisor;
import org.springframework.ai.chat.client.advisor.api.CallAdvisorChain;
import org.springframework.ai.chat.client.advisor.api.StreamAdvisor;
import org.springframework.ai.chat.client.advisor.api.StreamAdvisorChain;
import org.springframework.core.Ordered;
import reactor.core.publisher.Flux;

/** Takes the caller's web request and options through an advisor chain, whose retrieval and tools may run on other threads. */
public record CallerAdvisor(UnaryOperator<CallContext> resolvers) implements CallAdvisor, StreamAdvisor {

    @Override
    public ChatClientResponse adviseCall(ChatClientRequest request, CallAdvisorChain chain) {
        return AdvisorChains.call(this, request, chain, resolvers);
    }

    @Override
    public Flux<ChatClientResponse> adviseStream(ChatClientRequest request, StreamAdvisorChain chain) {
        return AdvisorChains.stream(this, request, chain, resolvers);
    }

    @Override
    public String getName() {
        return "RateLimitCaller";
    }

    @Override
    public int getOrder() {
        return Ordered.HIGHEST_PRECEDENCE;
    }
}
