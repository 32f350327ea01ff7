package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.support.Sim;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.webclient.RateLimitFilter;
import io.micrometer.context.ContextRegistry;
import io.micrometer.observation.ObservationHandler;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.MDC;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.i18n.LocaleContextHolder;
import org.springframework.http.HttpStatus;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.Disposable;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;

/** The application's filters, listeners and handlers: whose context they run in, and what happens when they throw. */
@Timeout(60)
class CallersCodeTest {

    private static final ThreadLocal<String> UNREGISTERED = new InheritableThreadLocal<>();
    private static final ThreadLocal<String> REGISTERED = new ThreadLocal<>();

    private final SystemTicker ticker = new SystemTicker();
    private final Limiter limiter = new Limiter(
            ticker,
            BudgetStore.MEMORY,
            () -> 0.5,
            "providers.p.base-url=" + Sim.BASE,
            "providers.p.limits.concurrent=1");

    @AfterEach
    void stop() {
        ticker.close();
        ContextRegistry.getInstance().removeThreadLocalAccessor("user");
        UNREGISTERED.remove();
        REGISTERED.remove();
        MDC.clear();
        LocaleContextHolder.resetLocaleContext();
    }

    private Mono<String> call(ExchangeFunction rest) {
        return WebClient.builder()
                .filter(new RateLimitFilter(limiter.engine))
                .filter((request, next) -> rest.exchange(request))
                .build()
                .get()
                .uri(Sim.BASE + "/v1/models")
                .retrieve()
                .bodyToMono(String.class);
    }

    private static void logIn(String user) {
        UNREGISTERED.set(user);
        REGISTERED.set(user);
        MDC.put("user", user);
        LocaleContextHolder.setLocale(Locale.forLanguageTag(user));
    }

    private static String whoAmI() {
        return UNREGISTERED.get() + " " + REGISTERED.get() + " " + MDC.get("user") + " "
                + LocaleContextHolder.getLocale();
    }

    private static Mono<ClientResponse> answer(String text) {
        return Mono.just(ClientResponse.create(HttpStatus.OK).body(text).build());
    }

    @Test
    void aCallThatAnotherUserLetsGoRunsWithItsOwnContext() {
        ContextRegistry.getInstance().registerThreadLocalAccessor("user", REGISTERED);
        logIn("ann");
        Disposable running = call(request -> Mono.never()).subscribe();
        logIn("bob");
        CompletableFuture<String> sent = call(request -> answer(whoAmI())).toFuture();
        CallOptions draft = CallOptions.defaults().key("draft");
        CompletableFuture<String> refused = draft.apply(() -> call(request -> answer(""))
                .onErrorResume(error -> Mono.just(whoAmI()))
                .toFuture());
        logIn("ann");
        limiter.api.cancel(draft);
        running.dispose();
        assertThat(List.of(sent.join(), refused.join())).containsOnly("null bob bob bob");
    }

    @Test
    void aFilterThatBlocksHoldsUpNoOtherCall() {
        Sinks.Empty<Void> other = Sinks.empty();
        CompletableFuture<Void> done = new CompletableFuture<>();
        ticker.dispatch(() -> done.complete(other.asMono().block()));
        ticker.dispatch(other::tryEmitEmpty);
        assertThat(done).succeedsWithin(Duration.ofSeconds(30));
    }

    @Test
    void aFilterThatThrowsAnErrorFailsItsOwnCallAndFreesTheSlot() {
        Disposable running = call(request -> Mono.never()).subscribe();
        CompletableFuture<String> broken = call(request -> {
                    throw new NoClassDefFoundError("gone");
                })
                .toFuture();
        CompletableFuture<String> next = call(request -> answer("sent")).toFuture();
        running.dispose();
        assertThat(catchThrowable(broken::join)).hasRootCauseMessage("gone");
        assertThat(next.join()).isEqualTo("sent");
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void aListenerThatThrowsAnErrorIsLoggedOnceAndCallsGoOn(CapturedOutput output) {
        Sim sim = new Sim("providers.p.limits.concurrent=1").script(Fault.serverError());
        sim.limiter.listeners.add(new RateLimitListener() {
            @Override
            public void onWait(Wait wait) {
                throw new AssertionError("waiting");
            }

            @Override
            public void onOutcome(CallOutcome outcome, String key) {
                throw new StackOverflowError();
            }
        });
        sim.batch(5, call -> {});
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.limiter.running()).isZero();
        assertThat(output.getOut()).containsOnlyOnce("Calls go on");
    }

    @ParameterizedTest
    @ValueSource(strings = {"supportsContext", "onStart", "onEvent", "onScopeOpened", "onScopeClosed", "onStop"})
    void anObservationHandlerThatThrowsCostsNoCallAndNoSlot(String step) {
        limiter.observations.observationConfig().observationHandler((ObservationHandler<?>) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {ObservationHandler.class}, (self, method, arguments) -> {
                    if (method.getName().equals(step)) {
                        throw new LinkageError(step);
                    }
                    return true;
                }));
        // On a thread of its own, because Micrometer leaves a scope behind when a handler throws.
        assertThat(CompletableFuture.supplyAsync(
                                () -> {
                                    Disposable running =
                                            call(request -> Mono.never()).subscribe();
                                    CompletableFuture<String> next =
                                            call(request -> answer("sent")).toFuture();
                                    running.dispose();
                                    return next.join();
                                },
                                task -> new Thread(task).start())
                        .join())
                .isEqualTo("sent");
        await().until(() -> limiter.running() == 0);
    }
}
