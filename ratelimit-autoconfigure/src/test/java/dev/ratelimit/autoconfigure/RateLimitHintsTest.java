package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.util.ClassUtils;

class RateLimitHintsTest {

    @Test
    void everyClassThatAHintNamesExists() {
        assertThat(Stream.of(RateLimitHints.PROXIED, RateLimitHints.READ, RateLimitHints.INVOKED)
                        .flatMap(List::stream))
                .isNotEmpty()
                .filteredOn(name -> !ClassUtils.isPresent(name, null))
                .isEmpty();
    }
}
