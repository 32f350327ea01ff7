package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.util.TestPropertyValues;
import org.springframework.core.env.StandardEnvironment;

class SettingsTest {

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            false | server.port=0                      | 100
            false | server.tomcat.max-connections=50   | 25
            true  | server.port=0                      | 4096
            true  | server.tomcat.max-connections=350  | 175
            true  | server.tomcat.max-connections=-1   | 1073741823
            true  | server.jetty.threads.max=200       | 100
            """)
    void atMostHalfOfWhatAServerCanServeWaits(boolean virtual, String setting, int waiting) {
        StandardEnvironment environment = new StandardEnvironment();
        TestPropertyValues.of("spring.threads.virtual.enabled=" + virtual, setting)
                .applyTo(environment);

        assertThat(new Settings(environment).calls(List.of(), null, null).waitingRequestThreads())
                .isEqualTo(waiting);
    }
}
