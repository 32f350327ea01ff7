package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** The README's command for a real provider, against one on loopback. */
class RealProviderTest {

    @Test
    void itMakesFortySmallCallsWithTheGivenKeyAndModelAndOffersNoFaults() {
        try (FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
                ConfigurableApplicationContext context = SpringApplication.run(
                        SampleApplication.class,
                        "--server.port=0",
                        "--sample.base-url=" + provider.baseUrl() + "/v1",
                        "--sample.api-key=own-key",
                        "--sample.model=own-model")) {
            assertThat(provider.wireMock().getAllServeEvents()).hasSize(40).allSatisfy(event -> {
                assertThat(event.getRequest().getHeader("Authorization")).isEqualTo("Bearer own-key");
                assertThat(event.getRequest().getBodyAsString()).contains("own-model");
            });
            assertThat(context.getBean(Comparison.class).results()).hasSize(2).allMatch(result -> result.lost() == 0);
            assertThat(context.getBean(Faults.class).isPossible()).isFalse();
        }
    }
}
