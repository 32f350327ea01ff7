package dev.ratelimit.autoconfigure;

import dev.ratelimit.CallOptionsResolver;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.RateLimits;
import dev.ratelimit.TenantLimitsResolver;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.Endpoints;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.ProgrammaticCalls;
import dev.ratelimit.internal.call.Resolvers;
import dev.ratelimit.internal.observation.CallMetrics;
import dev.ratelimit.internal.observation.MeteredScopes;
import dev.ratelimit.internal.redis.RedisStore;
import dev.ratelimit.internal.resilience.Registries;
import dev.ratelimit.internal.spring.CallOptionsAspect;
import dev.ratelimit.internal.spring.ClientPools;
import dev.ratelimit.internal.spring.ExecutorHooks;
import dev.ratelimit.internal.spring.RefusalAdvice;
import dev.ratelimit.internal.spring.RequestThreadFilter;
import dev.ratelimit.internal.spring.SdkRefusalAdvice;
import dev.ratelimit.internal.spring.TenantHook;
import dev.ratelimit.internal.spring.WebRequestFilter;
import dev.ratelimit.poll.Poller;
import dev.ratelimit.provider.ProviderType;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.composite.CompositeMeterRegistry;
import io.micrometer.observation.ObservationRegistry;
import java.util.List;
import java.util.function.Supplier;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.ImportRuntimeHints;
import org.springframework.context.annotation.Role;
import org.springframework.core.env.Environment;
import org.springframework.core.io.ResourceLoader;
import org.springframework.data.redis.connection.ReactiveRedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.retry.RetryPolicy;
import org.springframework.retry.backoff.SleepingBackOffPolicy;

/** Wires the limiter itself. Every bean of a public type backs off for the application's own. */
@AutoConfiguration(
        afterName = {
            "io.github.resilience4j.springboot.ratelimiter.autoconfigure.RateLimiterAutoConfiguration",
            "io.github.resilience4j.springboot.bulkhead.autoconfigure.BulkheadAutoConfiguration",
            "io.github.resilience4j.springboot.circuitbreaker.autoconfigure.CircuitBreakerAutoConfiguration",
            "org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration"
        })
@ImportRuntimeHints(RateLimitHints.class)
public final class RateLimitAutoConfiguration {

    @Bean
    Settings rateLimitSettings(Environment environment) {
        return new Settings(environment);
    }

    @Bean
    @ConditionalOnMissingBean
    Ticker rateLimitTicker() {
        return new SystemTicker();
    }

    @Bean
    @ConditionalOnMissingBean
    RateLimiterRegistry rateLimiterRegistry() {
        return RateLimiterRegistry.ofDefaults();
    }

    @Bean
    @ConditionalOnMissingBean
    BulkheadRegistry bulkheadRegistry() {
        return BulkheadRegistry.ofDefaults();
    }

    @Bean
    @ConditionalOnMissingBean
    CircuitBreakerRegistry circuitBreakerRegistry() {
        return CircuitBreakerRegistry.ofDefaults();
    }

    @Bean
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    static EarlyLookups rateLimitEarlyLookups(ConfigurableBeanFactory beans) {
        // A registry's own set-up may look an entry up while admission is still being made from it.
        return new EarlyLookups(() -> beans.isCurrentlyInCreation("rateLimitAdmission")
                ? null
                : beans.getBean(Admission.class).registries());
    }

    @Bean
    MeteredScopes rateLimitMeteredScopes(Settings settings) {
        return new MeteredScopes(settings.meteredScopes());
    }

    @Bean
    @ConditionalOnMissingBean
    BudgetStore rateLimitStore(Settings settings) {
        Checks.require(
                settings.properties.store() == RateLimitProperties.Store.MEMORY,
                "store",
                "redis needs spring-boot-starter-data-redis on the class path");
        return BudgetStore.MEMORY;
    }

    @Bean
    @ConditionalOnMissingBean
    CallMetrics rateLimitMetrics(
            ObjectProvider<MeterRegistry> meters,
            ObjectProvider<ObservationRegistry> observations,
            MeteredScopes metered,
            Ticker ticker) {
        return new CallMetrics(
                meters.getIfUnique(CompositeMeterRegistry::new),
                observations.getIfUnique(() -> ObservationRegistry.NOOP),
                metered,
                ticker);
    }

    @Bean
    @ConditionalOnMissingBean
    Admission rateLimitAdmission(
            Settings settings,
            Ticker ticker,
            BudgetStore store,
            CallMetrics metrics,
            RateLimiterRegistry limiters,
            BulkheadRegistry bulkheads,
            CircuitBreakerRegistry breakers) {
        Admission admission = new Admission(
                settings.admission(),
                ticker,
                store,
                new Registries.Sources(
                        EarlyLookups.plain(limiters, RateLimiterRegistry.class),
                        EarlyLookups.plain(bulkheads, BulkheadRegistry.class),
                        EarlyLookups.plain(breakers, CircuitBreakerRegistry.class)),
                metrics);
        metrics.watch(admission.controls());
        metrics.watch(store);
        return admission;
    }

    @Bean
    @ConditionalOnMissingBean
    Engine rateLimitEngine(
            Settings settings,
            Admission admission,
            Ticker ticker,
            CallMetrics metrics,
            ObjectProvider<ProviderType> types,
            RateLimitListeners listeners,
            Resolvers resolvers,
            @Qualifier("rateLimitRetryPolicy") ObjectProvider<RetryPolicy> policy,
            @Qualifier("rateLimitBackOffPolicy") ObjectProvider<SleepingBackOffPolicy<?>> backOff,
            Environment environment,
            ResourceLoader resources) {
        RateLimitProperties properties = settings.properties;
        Providers providers =
                new Providers(properties.providers(), types.orderedStream().toList());
        SpringAiUrls.addTo(providers, environment, resources.getClassLoader());
        return new Engine(
                properties.enabled() ? providers.endpoints() : new Endpoints(List.of(), List.of()),
                admission,
                ticker,
                settings.calls(
                        FallbackRules.of(properties.fallbacks(), providers),
                        policy.getIfAvailable(),
                        backOff.getIfAvailable()),
                metrics,
                listeners,
                resolvers,
                Math::random);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static Resolvers rateLimitResolvers() {
        return new Resolvers();
    }

    @Bean
    SmartInitializingSingleton rateLimitResolverLookup(
            Resolvers resolvers,
            ObjectProvider<CallOptionsResolver> beans,
            Engine engine,
            ObjectProvider<TenantLimitsResolver> plans,
            ObjectProvider<RateLimitListener> listeners,
            ObjectProvider<TenantHook> hook) {
        return () -> {
            resolvers.set(beans.orderedStream().toList());
            plans.ifAvailable(bean -> engine.settings().tenants().resolveWith(bean, BlockingCall.HELPERS));
            if (engine.settings().tenants().areSet()
                    || listeners.stream().findAny().isPresent()) {
                hook.ifAvailable(TenantHook::askResolvers);
            }
        };
    }

    @Bean
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    TenantHook rateLimitTenantHook(Resolvers resolvers) {
        return new TenantHook(resolvers);
    }

    @Bean
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    static ExecutorHooks rateLimitExecutorHooks(Resolvers resolvers) {
        return new ExecutorHooks(resolvers);
    }

    @Bean
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    static CallOptionsAspect rateLimitCallOptionsAspect() {
        return new CallOptionsAspect();
    }

    @Bean
    Coverage.Check rateLimitExecutorCheck() {
        return new Coverage.Check(
                ExecutorHooks.findsDecorators(), "Spring's executors", "options do not follow tasks into them");
    }

    @Bean
    Coverage.Check rateLimitPoolCheck() {
        return new Coverage.Check(
                ClientPools.findsClients(),
                "Spring's HTTP clients",
                "the size of a connection pool is unknown, so calls may queue inside the client");
    }

    @Bean
    RateLimitListeners rateLimitListeners(ObjectProvider<RateLimitListener> beans) {
        return new RateLimitListeners(beans);
    }

    @Bean
    @ConditionalOnMissingBean
    RateLimits rateLimits(Engine engine, Settings settings) {
        return settings.properties.enabled() ? new ProgrammaticCalls(engine) : new UnlimitedCalls();
    }

    @Bean
    @ConditionalOnMissingBean
    Poller rateLimitPoller(Ticker ticker) {
        return new Poller(ticker, Math::random);
    }

    @Bean
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    Coverage rateLimitCoverage(
            Engine engine, ListableBeanFactory beans, ResourceLoader resources, ObjectProvider<Coverage.Check> checks) {
        return new Coverage(
                engine, beans, resources.getClassLoader(), checks.stream().toList());
    }

    @Bean
    Shutdown rateLimitGracefulShutdown(Admission admission, Settings settings) {
        return new Shutdown(admission, SmartLifecycle.DEFAULT_PHASE, settings.shutdownSeconds());
    }

    @Bean
    Shutdown rateLimitShutdown(Admission admission) {
        return new Shutdown(admission, Shutdown.LAST_PHASE, 0);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    static final class ServletConfiguration {

        @Bean
        @ConditionalOnMissingBean
        RequestThreadFilter rateLimitRequestThreadFilter(Engine engine) {
            return new RequestThreadFilter(engine.requestThreads());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    static final class ReactiveConfiguration {

        @Bean
        @ConditionalOnMissingBean
        WebRequestFilter rateLimitWebRequestFilter() {
            return new WebRequestFilter();
        }
    }

    /** Looks the listeners up once all beans exist, since one may well depend on a client that depends on the engine. */
    static final class RateLimitListeners implements Supplier<List<RateLimitListener>>, SmartInitializingSingleton {
        private final ObjectProvider<RateLimitListener> beans;
        private volatile List<RateLimitListener> found = List.of();

        RateLimitListeners(ObjectProvider<RateLimitListener> beans) {
            this.beans = beans;
        }

        @Override
        public void afterSingletonsInstantiated() {
            found = beans.orderedStream().toList();
        }

        @Override
        public List<RateLimitListener> get() {
            return found;
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    @ConditionalOnProperty(name = "ratelimit.store", havingValue = "redis")
    @ConditionalOnClass(
            name = {
                "org.springframework.data.redis.connection.ReactiveRedisConnectionFactory",
                "io.lettuce.core.RedisClient"
            })
    static final class RedisConfiguration {
        @Bean
        @ConditionalOnMissingBean(BudgetStore.class)
        RedisStore rateLimitRedisStore(
                ObjectProvider<ReactiveRedisConnectionFactory> connections, Settings settings, Ticker ticker) {
            if (!(connections.getIfAvailable() instanceof LettuceConnectionFactory factory)) {
                throw Checks.invalid("store", "redis needs a Lettuce connection factory");
            }
            return new RedisStore(factory, settings.redis(), ticker, Math::random);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnBooleanProperty("ratelimit.problem-details")
    static final class ProblemDetailsConfiguration {
        @Bean
        @ConditionalOnMissingBean
        RefusalAdvice rateLimitRefusalAdvice(Ticker ticker) {
            return new RefusalAdvice(ticker.clock());
        }

        @Bean
        @ConditionalOnMissingBean
        SdkRefusalAdvice rateLimitSdkRefusalAdvice(RefusalAdvice advice) {
            return new SdkRefusalAdvice(advice);
        }
    }
}
