package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.context.ConfigurableApplicationContext;

/** A pool with a member of each kind, on real sockets, through WebClient and Spring AI. */
@Timeout(120)
class PoolClientsTest {
    private final FakeProvider healthy = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final FakeProvider hanging =
            FakeProvider.start(Dialect.OPENAI, Quota.unlimited()).latency(Duration.ofMinutes(5), Duration.ofMinutes(5));
    private final FakeProvider cutting = FakeProvider.start(Dialect.OPENAI, Quota.unlimited())
            .failAlways(Fault.of(
                            200,
                            "data: {\"id\":\"c\",\"object\":\"chat.completion.chunk\",\"created\":1,\"model\":\"m\",\"choices\":[{\"index\":0,\"finish_reason\":null,\"delta\":{\"content\":\"He\"}}]}\n\n")
                    .withHeader("Content-Type", "text/event-stream"));
    private final FakeProvider spent =
            FakeProvider.start(Dialect.OPENAI, Quota.unlimited()).failAlways(Fault.noCredit());
    private final FakeProvider down =
            FakeProvider.start(Dialect.OPENAI, Quota.unlimited()).failAlways(Fault.serverError());
    private final List<FakeProvider> members = List.of(down, hanging, cutting, spent, healthy);

    @Test
    void onlyTheFirstCallsOfAHangingOrCuttingMemberAreLost() {
        String[] pool = IntStream.range(0, members.size())
                .boxed()
                .flatMap(i -> Stream.of(
                                "api-key=key-" + (char) ('a' + i),
                                "base-url=" + members.get(i).baseUrl())
                        .map(property -> "ratelimit.providers.fake.pool[" + i + "]." + property))
                .toArray(String[]::new);
        try (ConfigurableApplicationContext app = Apps.start(down, List.of(), pool)) {
            for (Client client : Client.all(app, down.baseUrl())) {
                if (client.name().equals("WebClient on Reactor Netty")
                        || client.name().equals("Spring AI OpenAI")) {
                    check(client, 1, 40, 4);
                    check(client, 50, 300, 60);
                }
            }
        } finally {
            members.forEach(FakeProvider::close);
        }
    }

    /** A caller whose call has reached the hanging member is taken to have left, and the next one comes. */
    private void check(Client client, int width, int calls, int mostLost) {
        long servedBefore = healthy.accepted();
        long hungBefore = hanging.requests();
        long cutBefore = cutting.requests();
        AtomicInteger answered = new AtomicInteger();
        AtomicInteger ended = new AtomicInteger();
        for (int started = 1; started <= calls; started++) {
            BlockingCall.HELPERS.execute(() -> {
                try {
                    answered.addAndGet(
                            client.stream()
                                            .apply(client.name().substring(0, 3) + width)
                                            .contains("there")
                                    ? 1
                                    : 0);
                } catch (RuntimeException lost) {
                    // It is counted below.
                } finally {
                    ended.incrementAndGet();
                }
            });
            int due = started == calls ? calls : started - width + 1;
            await().pollDelay(Duration.ZERO)
                    .pollInterval(Duration.ofMillis(2))
                    .until(() -> ended.get() + hanging.requests() - hungBefore >= due);
        }
        long taken = hanging.requests() - hungBefore + cutting.requests() - cutBefore;

        assertThat(answered)
                .as("%s, %d at once", client, width)
                .hasValue((int) (calls - taken))
                .hasValue((int) (healthy.accepted() - servedBefore));
        assertThat(taken).as("%s, %d at once", client, width).isLessThanOrEqualTo(mostLost);
        System.out.printf("%s, %d at once: %d of %d lost%n", client, width, taken, calls);
    }
}
