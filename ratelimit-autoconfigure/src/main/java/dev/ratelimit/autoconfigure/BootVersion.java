package dev.ratelimit.autoconfigure;

import org.springframework.boot.SpringBootVersion;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.ConfigurableApplicationContext;

/** Stops an application on an older Boot with a sentence, before some missing class would. */
final class BootVersion implements ApplicationContextInitializer<ConfigurableApplicationContext> {

    /** Initializers are the first thing that Boot makes, and it fails on Boot 4's other classes before it runs them. */
    BootVersion() {
        check(String.valueOf(SpringBootVersion.getVersion()));
    }

    @Override
    public void initialize(ConfigurableApplicationContext context) {}

    static void check(String version) {
        if (version.matches("[123]\\..*")) {
            throw new IllegalStateException(
                    "ratelimit-starter needs Spring Boot 4.0 or later, and this application has " + version);
        }
    }
}
