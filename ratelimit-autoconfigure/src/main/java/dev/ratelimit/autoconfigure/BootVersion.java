package dev.ratelimit.autoconfigure;

import org.springframework.boot.SpringBootVersion;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.ConfigurableApplicationContext;

/** Stops an application on an older Boot with a sentence, before some missing class would. */
final class BootVersion implements ApplicationContextInitializer<ConfigurableApplicationContext> {

    @Override
    public void initialize(ConfigurableApplicationContext context) {
        check(String.valueOf(SpringBootVersion.getVersion()));
    }

    static void check(String version) {
        if (version.matches("[123]\\..*")) {
            throw new IllegalStateException(
                    "ratelimit-starter needs Spring Boot 4.0 or later, and this application has " + version);
        }
    }
}
