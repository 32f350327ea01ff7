package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.io.IOException;
import java.math.BigDecimal;
import java.security.Principal;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Stream;
import kotlinx.coroutines.BuildersKt;
import kotlinx.coroutines.Dispatchers;
import kotlinx.coroutines.reactor.MonoKt;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.PropagationContextElement;
import org.springframework.core.env.Environment;
import org.springframework.http.ResponseEntity;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabaseBuilder;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabaseType;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/** The example of docs/plans.md, in a web application with a database. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class SellPlansTest {
    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final ConfigurableApplicationContext app = Apps.start(
            provider,
            List.of(Shop.class, Pages.class),
            "spring.main.web-application-type=servlet",
            "server.port=0",
            "server.address=127.0.0.1",
            "ratelimit.problem-details=true",
            "ratelimit.time-zone=Europe/Berlin",
            "spring.ai.openai.chat.model=gpt-4.1-mini",
            "ratelimit.prices[0].model=gpt-4.1-mini",
            "ratelimit.prices[0].input=0.40",
            "ratelimit.prices[0].output=1.60");
    private final JdbcClient database = app.getBean(JdbcClient.class);
    private final RestClient browser = RestClient.builder()
            .requestFactory(new JdkClientHttpRequestFactory())
            .baseUrl("http://127.0.0.1:" + app.getEnvironment().getProperty("local.server.port"))
            .defaultStatusHandler(_ -> true, (_, _) -> {})
            .build();

    static class Shop {
        @Bean
        CallOptionsResolver tenants() {
            return () -> RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes web
                    ? CallOptions.defaults()
                            .tenant(Objects.requireNonNullElse(web.getRequest().getRemoteUser(), "anonymous"))
                    : null;
        }

        @Bean
        TenantLimitsResolver plans(JdbcClient database) {
            return tenant -> database.sql(
                            "select requests, spend from customer join plan on plan = plan.id where name = ?")
                    .param(tenant)
                    .query((row, number) -> TenantLimits.NONE
                            .requests(row.getLong("requests"), CapPeriod.MONTH)
                            .spend(row.getBigDecimal("spend"), CapPeriod.MONTH))
                    .optional()
                    .orElse(null);
        }

        @Bean
        RateLimitListener billing(Queue<RateLimitListener.Usage> unbilled) {
            return new RateLimitListener() {
                @Override
                public void onUsage(Usage usage) {
                    unbilled.add(usage);
                }
            };
        }

        @Bean
        Queue<RateLimitListener.Usage> unbilled() {
            return new ConcurrentLinkedQueue<>();
        }

        @Bean
        JdbcClient database() {
            JdbcClient database = JdbcClient.create(new EmbeddedDatabaseBuilder()
                    .setType(EmbeddedDatabaseType.H2)
                    .generateUniqueName(true)
                    .build());
            database.sql("""
                    create table plan (id varchar primary key, requests bigint, spend decimal(9, 2));
                    create table customer (name varchar primary key, plan varchar);
                    insert into plan values ('free', 3, 0.10), ('paid', 10000, 20.00);
                    insert into customer values ('ann', 'free'), ('bob', 'paid')""").update();
            return database;
        }

        /** Stands in for a login. */
        @Bean
        jakarta.servlet.Filter login() {
            return new Login();
        }
    }

    @org.springframework.core.annotation.Order(-200)
    static class Login implements jakarta.servlet.Filter {
        @Override
        public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            chain.doFilter(
                    new HttpServletRequestWrapper((HttpServletRequest) request) {
                        @Override
                        public String getRemoteUser() {
                            return getHeader("User");
                        }

                        @Override
                        public Principal getUserPrincipal() {
                            return this::getRemoteUser;
                        }
                    },
                    response);
        }
    }

    @RestController
    static class Pages {
        private final RateLimits limits;
        private final OpenAiChatModel model;
        private final WebClient web;

        Pages(RateLimits limits, OpenAiChatModel model, WebClient.Builder web, Environment environment) {
            this.limits = limits;
            this.model = model;
            this.web = web.baseUrl(environment.getProperty("spring.ai.openai.base-url"))
                    .build();
        }

        @GetMapping("/usage")
        List<Allowance> usage(Principal user) {
            return limits.allowances(user.getName()).join();
        }

        @GetMapping("/ask")
        String ask() {
            return model.call("What is left of my plan?");
        }

        @GetMapping("/steps")
        Mono<String> steps() {
            return Mono.delay(Duration.ofMillis(1))
                    .then(step())
                    .flatMap(first -> step())
                    .contextWrite(Context.of(CallOptions.class, CallOptions.of(Priority.BACKGROUND)));
        }

        Mono<String> step() {
            return web.post()
                    .uri("/chat/completions")
                    .header(CallOptions.PREFIX + "Tenant", "relayed")
                    .bodyValue(Client.body("m", false))
                    .retrieve()
                    .bodyToMono(String.class);
        }

        /** As Spring runs a suspending handler: {@code withContext(Dispatchers.IO) { ask() }}. */
        @GetMapping("/coroutine")
        Mono<String> coroutine() {
            return MonoKt.mono(
                    Dispatchers.getDefault().plus(new PropagationContextElement()),
                    (_, continuation) -> BuildersKt.withContext(Dispatchers.getIO(), (_, _) -> ask(), continuation));
        }
    }

    @AfterAll
    void stop() {
        app.close();
        provider.close();
    }

    private ResponseEntity<String> get(String user, String page) {
        return browser.get().uri(page).header("User", user).retrieve().toEntity(String.class);
    }

    @SuppressWarnings("unchecked")
    private List<RateLimitListener.Usage> billed(String tenant) {
        Queue<RateLimitListener.Usage> all = app.getBean("unbilled", Queue.class);
        return all.stream().filter(usage -> tenant.equals(usage.tenant())).toList();
    }

    @Test
    void aFreePlanRunsOutAndAnUpgradeKeepsWhatWasUsed() {
        assertThat(Stream.generate(() -> get("ann", "/ask").getStatusCode().value())
                        .limit(4))
                .containsExactly(200, 200, 200, 429);
        assertThat(get("ann", "/ask").getBody()).contains("You have reached your usage limit");
        assertThat(get("bob", "/ask").getBody()).isEqualTo("Hello there");
        assertThat(get("ann", "/usage").getBody()).contains("\"unit\":\"requests\",\"cap\":3,\"used\":3,\"left\":0");

        database.sql("update customer set plan = 'paid' where name = 'ann'").update();
        await().until(() -> get("ann", "/ask").getStatusCode().is2xxSuccessful());

        BigDecimal cost =
                billed("ann").stream().map(RateLimitListener.Usage::cost).reduce(BigDecimal.ZERO, BigDecimal::add);
        assertThat(cost).isEqualByComparingTo("0.000024");
        assertThat(get("ann", "/usage").getBody())
                .contains("\"cap\":10000,\"used\":4,\"left\":9996", "\"left\":19.999976");
    }

    @Test
    void theTenantFollowsReactiveStepsAndCoroutines() {
        get("cy", "/steps");
        get("di", "/coroutine");
        CallOptions.defaults()
                .tenant("ed")
                .apply(() -> app.getBean(Pages.class).steps().block());

        await().untilAsserted(() -> assertThat(Stream.of("cy", "di", "ed", "relayed")
                        .map(tenant -> billed(tenant).size()))
                .containsExactly(2, 1, 2, 0));
    }
}
