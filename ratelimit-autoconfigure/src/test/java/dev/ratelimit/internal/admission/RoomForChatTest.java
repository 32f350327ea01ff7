package dev.ratelimit.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.ChatDemand;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Quota;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What a batch leaves unused, also before any chat has come. */
class RoomForChatTest {

    private static final CallOptions BATCH = CallOptions.of(Priority.BACKGROUND);

    @Test
    void theFirstTurnsFindRoomInABucket() {
        Sim sim = new Sim("providers.p.type=openai").enforce(Dialect.OPENAI, Quota.perMinute(60, 0));
        sim.batch(400, call -> call.with(BATCH));
        assertTwoTurnsGoAtOnce(sim, 90);
    }

    @Test
    void theFirstTurnsFindRoomInAWindow() {
        Sim sim = new Sim("providers.p.type=mistral")
                .enforce(Dialect.MISTRAL, Quota.perMinute(100, 0).onClockMinute());
        sim.batch(400, call -> call.with(BATCH));
        assertTwoTurnsGoAtOnce(sim, 60);
    }

    @Test
    void theFirstTurnsFindRoomAmongManySlots() {
        Sim sim = new Sim("providers.p.limits.concurrent=100");
        sim.batch(400, call -> call.with(BATCH).latency = 60);
        assertTwoTurnsGoAtOnce(sim, 30);
    }

    @Test
    void aWindowKeepsRoomForMoreTurnsThanComeOnAverage() {
        ChatDemand chat = ChatDemand.NONE;
        for (int second = 0; second <= 300; second++) {
            chat = chat.plus(Cost.only(Unit.REQUESTS, 1), new Moment(second));
        }
        // Turns that come at random, one a second, exceed 35 in 25 s once in fifty times.
        assertThat(chat.reserve(Unit.REQUESTS, 25, new Moment(300))).isBetween(35.0, 45.0);
    }

    private static void assertTwoTurnsGoAtOnce(Sim sim, double afterSeconds) {
        sim.time.advance(afterSeconds);
        List<SimCall> turns = sim.batch(2, call -> call.with(CallOptions.of(Priority.INTERACTIVE)));
        sim.finish();
        assertThat(turns).allSatisfy(turn -> assertThat(turn.sentAt).containsExactly(turn.startedAt));
    }
}
