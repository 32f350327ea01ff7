package dev.ratelimit.sample;

import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/** Where the sample's calls go, how many make the comparison, and how many a job on the page. */
@ConfigurationProperties(prefix = "sample", ignoreUnknownFields = false)
record SampleProperties(
        String baseUrl,
        String apiKey,
        String model,
        @DefaultValue("20") int calls,
        @DefaultValue("20") int chunks) {

    @Override
    public String toString() {
        return "SampleProperties[" + model + "]";
    }
}
