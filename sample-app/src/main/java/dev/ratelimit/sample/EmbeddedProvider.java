package dev.ratelimit.sample;

import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.Map;
import org.springframework.boot.context.event.ApplicationFailedEvent;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.core.env.MapPropertySource;

/** Starts the test kit's provider, unless {@code sample.base-url} names a real one. */
final class EmbeddedProvider implements ApplicationContextInitializer<GenericApplicationContext> {

    /** Nearly spent, as a busy account's is. */
    static final Quota QUOTA = Quota.perMinute(1200, 300_000).withFilled(0.05);

    @Override
    public void initialize(GenericApplicationContext context) {
        if (context.getEnvironment().containsProperty("sample.base-url")) {
            return;
        }
        FakeProvider provider =
                FakeProvider.start(Dialect.OPENAI, QUOTA).latency(Duration.ofMillis(200), Duration.ofMillis(700));
        context.getEnvironment()
                .getPropertySources()
                .addLast(new MapPropertySource(
                        "embedded provider",
                        Map.of(
                                "sample.base-url",
                                provider.baseUrl() + "/v1",
                                "sample.calls",
                                300,
                                "sample.chunks",
                                2000)));
        context.registerBean(FakeProvider.class, () -> provider);
        // The server's threads would keep the process alive after a failed start.
        context.addApplicationListener(event -> {
            if (event instanceof ApplicationFailedEvent) {
                provider.close();
            }
        });
    }
}
