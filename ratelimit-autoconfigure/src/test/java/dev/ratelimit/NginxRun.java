package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.support.Client;
import dev.ratelimit.support.Network;
import dev.ratelimit.support.Network.Result;
import dev.ratelimit.support.Network.Trouble;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Never worse than without, over TLS and HTTP/2 through a real nginx. It has a JVM of its own. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(value = 300, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class NginxRun {

    private static final int CALLS = Integer.getInteger("nginx.calls", 16);
    /** The clients that can ask for a background job. */
    private static final String WITH_EFFECTS = "WebClient.*|RestClient.*|.*-java|Spring AI OpenAI";

    @AutoClose
    private final Network network = new Network();

    NginxRun() throws IOException, GeneralSecurityException {}

    @ParameterizedTest
    @EnumSource
    void whatSucceedsWithoutTheStarterSucceedsWithItAndNoEffectIsRepeated(Trouble trouble) throws Exception {
        network.make(trouble);
        SoftAssertions softly = new SoftAssertions();
        for (int i = 0; i < network.with.size(); i++) {
            Client client = network.with.get(i);
            Client bare = network.without.get(i);
            for (boolean effects : client.name().matches(WITH_EFFECTS) ? List.of(false, true) : List.of(false)) {
                String name = client + (effects ? " with effects" : "");
                List<Result> with = network.burst(client, effects, CALLS);
                List<Throwable> lost = new ArrayList<>(lost(with, effects));
                if (!lost.isEmpty()) {
                    int lostBare = failures(network.burst(bare, effects, CALLS)).size();
                    // Some losses are a race inside the client, so one burst of each cannot tell which side is worse.
                    int moreBursts = lost.size() > lostBare ? 9 : 0;
                    for (int burst = 0; burst < moreBursts; burst++) {
                        lost.addAll(lost(network.burst(client, effects, CALLS), effects));
                        lostBare +=
                                failures(network.burst(bare, effects, CALLS)).size();
                    }
                    softly.assertThat(lost).as(name).hasSizeLessThanOrEqualTo(lostBare);
                }
                // A call that a 303 has answered has run too, so only its client may repeat it.
                if (effects || trouble == Trouble.SEE_OTHER) {
                    softly.assertThat(mostArrivals(with))
                            .as(name)
                            .isLessThanOrEqualTo(effects ? 1 : mostArrivals(network.burst(bare, false, CALLS)));
                }
            }
        }
        softly.assertAll();
    }

    @Test
    void everyClientStreams() throws Exception {
        network.make(Trouble.COLD_BURST);
        assertThat(network.with)
                .filteredOn(client -> !client.name().equals("Bedrock"))
                .allSatisfy(client -> assertThat(client.stream().apply(network.slowStream()))
                        .as(client.name())
                        .contains("Hello"));
    }

    /** The one exception: a call with effects that may have run is not sent again, though its client would. */
    private static List<Throwable> lost(List<Result> results, boolean effects) {
        return failures(results).stream()
                .filter(failure -> !effects || !mayHaveRun(failure))
                .toList();
    }

    private static List<Throwable> failures(List<Result> results) {
        return results.stream().map(Result::failure).filter(Objects::nonNull).toList();
    }

    private static long mostArrivals(List<Result> results) {
        return results.stream().mapToLong(Result::arrivals).max().orElseThrow();
    }

    private static boolean mayHaveRun(Throwable failure) {
        return CallOutcome.from(failure)
                .map(CallOutcome::diagnosis)
                .filter(diagnosis -> diagnosis.kind() == Diagnosis.Kind.UNKNOWN_OUTCOME)
                .isPresent();
    }
}
