package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.batch.Jobs;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.observation.CallMetrics;
import dev.ratelimit.internal.observation.CsrfTokens;
import dev.ratelimit.internal.observation.LivePage;
import dev.ratelimit.internal.observation.OperatorActions;
import dev.ratelimit.internal.observation.RateLimitsEndpoint;
import dev.ratelimit.internal.observation.RateLimitsHealth;
import dev.ratelimit.internal.observation.Reports;
import dev.ratelimit.internal.observation.StrictWrites;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.actuate.autoconfigure.endpoint.expose.EndpointExposure;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.EndpointAccessResolver;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.health.actuate.endpoint.StatusAggregator;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;

/** Adds the endpoint and the health details where Actuator is present. */
@AutoConfiguration(after = RateLimitAutoConfiguration.class)
@ConditionalOnBean(Admission.class)
public final class RateLimitActuatorAutoConfiguration {

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
    static final class EndpointConfiguration {
        @Bean
        @ConditionalOnAvailableEndpoint(RateLimitsEndpoint.class)
        Reports rateLimitReports(Engine engine, CallMetrics metrics, ObjectProvider<Jobs> jobs) {
            return new Reports(
                            engine,
                            metrics,
                            () -> jobs.stream()
                                    .flatMap(all -> all.progress(name -> true).stream())
                                    .toList())
                    .start();
        }

        @Bean
        @ConditionalOnMissingBean
        @ConditionalOnAvailableEndpoint
        RateLimitsEndpoint rateLimitsEndpoint(Reports reports, Engine engine, BudgetStore store) {
            return new RateLimitsEndpoint(reports, new OperatorActions(engine, store));
        }

        @Bean
        static StrictWrites rateLimitStrictWrites() {
            return new StrictWrites();
        }

        @Bean
        @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
        @ConditionalOnAvailableEndpoint(endpoint = RateLimitsEndpoint.class, exposure = EndpointExposure.WEB)
        CsrfTokens rateLimitCsrfTokens(Environment environment) {
            return new CsrfTokens(path(environment));
        }

        private static String path(Environment environment) {
            return environment.getProperty(
                    "management.endpoints.web.path-mapping." + RateLimitsEndpoint.ID, RateLimitsEndpoint.ID);
        }

        @Bean
        @ConditionalOnMissingBean
        @ConditionalOnBean(RateLimitsEndpoint.class)
        @ConditionalOnAvailableEndpoint(exposure = EndpointExposure.WEB)
        LivePage rateLimitsPage(
                Reports reports,
                Engine engine,
                BudgetStore store,
                Environment environment,
                ObjectProvider<EndpointAccessResolver> access) {
            return new LivePage(
                    reports,
                    engine,
                    store,
                    path(environment),
                    access.stream()
                            .anyMatch(resolver ->
                                    resolver.accessFor(EndpointId.of(RateLimitsEndpoint.ID), Access.READ_ONLY)
                                            == Access.UNRESTRICTED));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(HealthIndicator.class)
    static final class HealthConfiguration {

        @Bean
        static Resilience4jHealth rateLimitResilience4jHealth(ObjectProvider<StatusAggregator> aggregator) {
            return new Resilience4jHealth(aggregator);
        }

        @Bean
        @ConditionalOnMissingBean(name = "ratelimitHealthIndicator")
        @ConditionalOnEnabledHealthIndicator("ratelimit")
        RateLimitsHealth ratelimitHealthIndicator(Admission admission, CallMetrics metrics, BudgetStore store) {
            return new RateLimitsHealth(admission.controls(), metrics, store);
        }
    }
}
