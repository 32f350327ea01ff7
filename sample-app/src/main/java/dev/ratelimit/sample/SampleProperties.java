package dev.ratelimit.sample;

import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/** Where the sample's calls go, and how many make a batch. */
@ConfigurationProperties(prefix = "sample", ignoreUnknownFields = false)
record SampleProperties(
        String baseUrl,
        String apiKey,
        String model,
        @DefaultValue("20") int calls) {

    @Override
    public String toString() {
        return "SampleProperties[" + model + "]";
    }
}
