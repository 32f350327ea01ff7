package dev.ratelimit.sample;

import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.springframework.beans.factory.ObjectProvider;
import reactor.core.publisher.Mono;

/** Makes the embedded provider misbehave. Each fault runs out by itself, whatever the others do. */
@org.springframework.stereotype.Component
final class Faults {

    private static final Duration LENGTH = Duration.ofSeconds(15);

    private final ObjectProvider<FakeProvider> embedded;
    private final Map<String, Instant> ends = new TreeMap<>();

    Faults(ObjectProvider<FakeProvider> embedded) {
        this.embedded = embedded;
    }

    boolean isPossible() {
        return embedded.getIfAvailable() != null;
    }

    synchronized void start(String fault) {
        Instant end = Instant.now().plus(LENGTH);
        ends.put(fault, end);
        apply();
        Mono.delay(LENGTH).subscribe(over -> end(fault, end));
    }

    private synchronized void end(String fault, Instant end) {
        ends.remove(fault, end);
        apply();
    }

    private void apply() {
        Quota usual = EmbeddedProvider.QUOTA;
        embedded.ifAvailable(provider -> provider.failAlways(
                        ends.containsKey("overload")
                                ? Fault.overloaded()
                                : ends.containsKey("billing") ? Fault.noCredit() : null)
                .quota(
                        ends.containsKey("halve")
                                ? Quota.perMinute(usual.requestsPerMinute() / 2, usual.tokensPerMinute() / 2)
                                : usual));
    }

    synchronized Map<String, Long> secondsLeft() {
        return ends.entrySet().stream()
                .collect(Collectors.toMap(
                        Map.Entry::getKey,
                        fault -> Duration.between(Instant.now(), fault.getValue())
                                        .toSeconds()
                                + 1));
    }
}
