package dev.ratelimit.autoconfigure;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.env.YamlPropertySourceLoader;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.core.io.ByteArrayResource;

/** A cap that cannot be read as it was meant stops start-up, and never leaves a tenant uncapped. */
class TenantCapsBindingTest {

    private static RateLimitProperties bind(String yaml) throws IOException {
        StandardEnvironment environment = new StandardEnvironment();
        new YamlPropertySourceLoader()
                .load("application.yml", new ByteArrayResource(yaml.getBytes(UTF_8)))
                .forEach(environment.getPropertySources()::addFirst);
        return PropertyBinding.bind(environment);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            per-tenant: { requests-per-minute: 60 }             | per-tenant.requests-per-minute
            per-tenant: { requests: "${NO_SUCH_CAP:}" }         | per-tenant.requests
            per-tenant: { concurrent: }                         | per-tenant.concurrent
            per-tenant: { tokens: 500.000 }                     | per-tenant.tokens
            per-tenant: { tokens: 500.000 }, our-own-thing: 1   | per-tenant.tokens
            per-tenant: { also: [{ tokens: 1.500, period: 1d }] } | per-tenant.also[0].tokens
            tenants: [{ name: a, limits: { requests: "" } }]    | tenants[0].limits.requests
            limits: { requests-per-day: 60 }                    | limits.requests-per-day
            limits: { spend: "", period: month }                | limits.spend
            limits: { spend: 10, period: month }                | limits.spend
            limits: { spend: 10 }                               | limits.period
            per-tenant: { period: month }                       | per-tenant.period
            per-tenant: { tokens: 9, period: 1M }               | per-tenant.period
            per-tenant: { tokens: 9, period: monthly }          | per-tenant.period
            per-tenant: { tokens: 9, period: "" }               | per-tenant.period
            time-zone: Berlin                                   | time-zone
            prices: [{ model: a, input: 1 }]                    | prices[0].output
            prices: [{ model: a, input: -1, output: 1 }]        | prices[0].input
            prices: [{ model: a, inputs: 1, output: 1 }]        | prices[0].inputs
            """)
    void anUnclearCapIsNamed(String properties, String name) {
        assertThatThrownBy(() -> {
                    Caps caps = new Caps(bind("ratelimit: { " + properties + " }"));
                    caps.tenants(1);
                    caps.prices();
                })
                .hasMessageContaining("ratelimit." + name);
    }

    @ParameterizedTest
    @ValueSource(strings = {"500000", "500_000", "'500000'", "'${NO_SUCH_CAP:500000}'"})
    void aWholeNumberIsReadHoweverItIsWritten(String cap) throws IOException {
        assertThat(bind("ratelimit.per-tenant.tokens: " + cap).perTenant().tokens())
                .isEqualTo(500_000);
    }

    @ParameterizedTest
    @CsvSource({
        "RATELIMIT_PERTENANT_REQUESTSPERMINUTE, RATELIMIT_PERTENANT_REQUESTS",
        "RATELIMIT_LIMITS_ALSO_0_TOKEN, RATELIMIT_LIMITS_ALSO_0_TOKENS",
        "ratelimit.tenants[0].spend, ratelimit.tenants[0].limits.spend"
    })
    void aMisnamedVariableIsNamed(String wrong, String right) {
        for (String name : List.of(wrong, right)) {
            StandardEnvironment environment = new StandardEnvironment() {
                @Override
                public Map<String, Object> getSystemEnvironment() {
                    return Map.of(name, "5");
                }
            };
            Throwable failure = catchThrowable(() -> PropertyBinding.bind(environment));
            assertThat(failure != null && failure.getMessage().contains(name))
                    .as(name)
                    .isEqualTo(name.equals(wrong));
        }
    }
}
