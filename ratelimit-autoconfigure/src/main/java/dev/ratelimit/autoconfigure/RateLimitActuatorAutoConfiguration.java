package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.observation.CallMetrics;
import dev.ratelimit.internal.observation.LivePage;
import dev.ratelimit.internal.observation.RateLimitsEndpoint;
import dev.ratelimit.internal.observation.RateLimitsHealth;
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
import org.springframework.boot.health.actuate.endpoint.StatusAggregator;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Adds the endpoint and the health details where Actuator is present. */
@AutoConfiguration(after = RateLimitAutoConfiguration.class)
@ConditionalOnBean(Admission.class)
public final class RateLimitActuatorAutoConfiguration {

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
    static final class EndpointConfiguration {
        @Bean
        @ConditionalOnMissingBean
        @ConditionalOnAvailableEndpoint
        RateLimitsEndpoint rateLimitsEndpoint(Admission admission, Engine engine) {
            return new RateLimitsEndpoint(admission.controls(), engine);
        }

        @Bean
        @ConditionalOnMissingBean
        @ConditionalOnBean(RateLimitsEndpoint.class)
        @ConditionalOnAvailableEndpoint(exposure = EndpointExposure.WEB)
        LivePage rateLimitsPage(
                RateLimitsEndpoint endpoint,
                Engine engine,
                Admission admission,
                CallMetrics metrics,
                BudgetStore store,
                ObjectProvider<EndpointAccessResolver> access) {
            return new LivePage(
                    endpoint,
                    engine,
                    admission.controls(),
                    metrics,
                    store,
                    access.stream()
                            .anyMatch(resolver -> resolver.accessFor(EndpointId.of("ratelimits"), Access.READ_ONLY)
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
        RateLimitsHealth ratelimitHealthIndicator(Admission admission, BudgetStore store) {
            return new RateLimitsHealth(admission.controls(), store);
        }
    }
}
