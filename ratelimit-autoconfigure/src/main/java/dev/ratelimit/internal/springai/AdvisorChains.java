package dev.ratelimit.internal.springai;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOptions;
import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.spring.ReactorContexts;
import dev.ratelimit.internal.spring.ReactorContexts.Place;
import dev.ratelimit.springai.RateLimitAdvisor;
import io.micrometer.observation.Observation;
import io.micrometer.observation.contextpropagation.ObservationThreadLocalAccessor;
import java.util.List;
import java.util.function.UnaryOperator;
import org.springframework.ai.chat.client.ChatClientRequest;
import org.springframework.ai.chat.client.ChatClientResponse;
import org.springframework.ai.chat.client.advisor.api.Advisor;
import org.springframework.ai.chat.client.advisor.api.BaseAdvisorChain;
import org.springframework.ai.chat.client.advisor.api.CallAdvisor;
import org.springframework.ai.chat.client.advisor.api.CallAdvisorChain;
import org.springframework.ai.chat.client.advisor.api.StreamAdvisor;
import org.springframework.ai.chat.client.advisor.api.StreamAdvisorChain;
import org.springframework.core.Ordered;
import reactor.core.publisher.Flux;
import reactor.util.context.ContextView;

/** Runs the rest of an advisor chain in a caller's context. The first of our advisors in a chain acts for all of them. */
public final class AdvisorChains {

    private AdvisorChains() {}

    public static ChatClientResponse call(
            CallAdvisor first,
            ChatClientRequest request,
            CallAdvisorChain chain,
            UnaryOperator<CallContext> resolvers) {
        if (isTakenCareOf(chain.getCallAdvisors())) {
            return chain.nextCall(request);
        }
        CallContext context = withOptions(resolvers.apply(CallContext.current()), chain.getCallAdvisors());
        if (context.equals(CallContext.NONE)) {
            return chain.nextCall(request);
        }
        try (CallContext.Scope _ = context.shared().open()) {
            return chain.copy(first) instanceof BaseAdvisorChain rest
                    ? rest.mutate().push(new AtTheModel(context)).build().nextCall(request)
                    : chain.nextCall(request);
        }
    }

    public static Flux<ChatClientResponse> stream(
            StreamAdvisor first,
            ChatClientRequest request,
            StreamAdvisorChain chain,
            UnaryOperator<CallContext> resolvers) {
        if (isTakenCareOf(chain.getStreamAdvisors())) {
            return chain.nextStream(request);
        }
        return Flux.deferContextual(reactor -> {
            CallContext context =
                    withOptions(resolvers.apply(ReactorContexts.read(reactor)), chain.getStreamAdvisors());
            if (context.equals(CallContext.NONE) && observation(reactor).isNoop()) {
                return chain.nextStream(request);
            }
            StreamAdvisorChain next = chain.copy(first) instanceof BaseAdvisorChain rest
                    ? rest.mutate().push(new AtTheModel(context)).build()
                    : chain;
            return ReactorContexts.between(
                    next.nextStream(request), new Place(context.shared(), true), Place.current());
        });
    }

    private static boolean isTakenCareOf(List<? extends Advisor> advisors) {
        return advisors.stream().anyMatch(AtTheModel.class::isInstance);
    }

    private static Observation observation(ContextView reactor) {
        return requireNonNull(reactor.getOrDefault(ObservationThreadLocalAccessor.KEY, Observation.NOOP));
    }

    /** The model's SDK sees no Reactor context, so the observation is on the thread while the request is made. */
    private static <T> Flux<T> observed(Flux<T> stream, Observation observation) {
        return observation.isNoop()
                ? stream
                : Flux.from(subscriber -> {
                    try (Observation.Scope _ = observation.openScope()) {
                        stream.subscribe(subscriber);
                    }
                });
    }

    /** A chain has a request's own advisors before its client's defaults. */
    private static CallContext withOptions(CallContext around, List<? extends Advisor> advisors) {
        return around.with(advisors.stream()
                .filter(RateLimitAdvisor.class::isInstance)
                .map(advisor -> ((RateLimitAdvisor) advisor).options())
                .reduce(CallOptions.defaults(), CallOptions::over)
                .over(around.options()));
    }

    /** A model answers on its SDK's threads, and the tools that it asks for are started from there. */
    private record AtTheModel(CallContext context) implements CallAdvisor, StreamAdvisor {

        @Override
        public ChatClientResponse adviseCall(ChatClientRequest request, CallAdvisorChain chain) {
            // An advisor further out may have added options of its own.
            try (CallContext.Scope _ =
                    context.with(CallOptions.current().over(context.options())).open()) {
                return chain.nextCall(request);
            }
        }

        @Override
        public Flux<ChatClientResponse> adviseStream(ChatClientRequest request, StreamAdvisorChain chain) {
            return Flux.deferContextual(reactor -> ReactorContexts.between(
                    observed(chain.nextStream(request), observation(reactor)),
                    new Place(
                            context.with(ReactorContexts.read(reactor).options().over(context.options())), false),
                    new Place(context.shared(), true)));
        }

        @Override
        public String getName() {
            return "RateLimitModel";
        }

        @Override
        public int getOrder() {
            return Ordered.LOWEST_PRECEDENCE - 1;
        }
    }
}
