package dev.ratelimit.testkit;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.RepeatedTest;
import org.springframework.context.annotation.Configuration;
import org.springframework.test.context.junit.jupiter.SpringJUnitConfig;
import org.springframework.web.client.RestClient;

@SpringJUnitConfig
class FaultsBetweenTestsTest {
    private static final FakeProvider PROVIDER = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());

    @Configuration
    static class Nothing {}

    @AfterAll
    static void stop() {
        PROVIDER.close();
    }

    @RepeatedTest(2)
    void aFaultEndsWithItsTest() {
        assertThat(RestClient.create()
                        .post()
                        .uri(PROVIDER.baseUrl() + "/chat/completions")
                        .body("{}")
                        .retrieve()
                        .body(String.class))
                .contains("Hello there");
        PROVIDER.failAlways(Fault.noCredit()).script(Fault.noCredit());
    }
}
