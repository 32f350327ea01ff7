package dev.ratelimit.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Fault;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Many batches, none of them near a limit, on one client. */
class BusyClientTest {

    private static final int BATCHES = 10;
    private static final int CALLS = 500;

    /** A call takes three steps of the loop: to connect, to write and to read. */
    private static final double STEP_SECONDS = 0.002;

    private final Sim sim = new Sim();
    private final ConnectionPool connections = new ConnectionPool("client", 10_000, true);
    private double loopIsFreeAt;

    private void startBatches() {
        IntStream.range(0, BATCHES)
                .forEach(batch -> sim.batch(CALLS, call -> {
                    call.model = "m" + batch;
                    call.pool = connections;
                }));
    }

    private void startBatchesOnASlowLoop() {
        sim.eventLoop = step -> {
            loopIsFreeAt = Math.max(loopIsFreeAt, sim.time.now()) + STEP_SECONDS;
            sim.time.schedule(loopIsFreeAt - sim.time.now(), step);
        };
        startBatches();
    }

    /** One call in each half second, from when the cold burst has gone through the loop. */
    private List<SimCall> meanwhile(Consumer<SimCall> each) {
        List<SimCall> calls = new ArrayList<>();
        sim.time.advance(12);
        for (int i = 0; i < 10; i++) {
            calls.add(sim.call().set(each).start());
            sim.time.advance(0.5);
        }
        sim.finish();
        return calls;
    }

    @Test
    void chatDoesNotQueueBehindBatchesInALoopThatIsBehindAndTheLoopStaysAtWork() {
        startBatchesOnASlowLoop();
        List<SimCall> chat = meanwhile(call -> call.with(CallOptions.of(Priority.INTERACTIVE)).pool = connections);

        assertThat(chat)
                .allSatisfy(turn -> assertThat(turn.acceptedAt - turn.startedAt).isLessThan(0.3));
        assertThat(sim.lost()).isZero();
        assertThat(sim.end()).isLessThan(1.1 * sim.calls.size() * 3 * STEP_SECONDS);
    }

    @Test
    void noBatchStarves() {
        startBatchesOnASlowLoop();
        sim.finish();

        assertThat(sim.calls.stream()
                        .filter(call -> call.sentAt.getFirst() > 10 && call.sentAt.getFirst() < 11)
                        .map(call -> call.model)
                        .distinct())
                .hasSize(BATCHES);
    }

    @Test
    void callsOfAClientWithNoEventLoopsAreNotHeld() {
        startBatchesOnASlowLoop();

        assertThat(meanwhile(call -> call.pool = new ConnectionPool("other", 10)))
                .allSatisfy(call -> assertThat(call.sentAt).containsExactly(call.startedAt));
    }

    @Test
    void aLoopThatIsStuckHoldsOthersUpForSecondsAtMost() {
        // After a tenth of a second, it runs nothing more that it is given.
        sim.eventLoop = step -> {
            if (sim.time.now() < 0.1) {
                sim.time.schedule(0.07, step);
            }
        };
        startBatches();
        sim.time.advance(10);

        assertThat(sim.calls).allSatisfy(call -> assertThat(call.sentAt).isNotEmpty());
    }

    @Test
    void requestsThatAreStuckInAnotherClientHoldNothingBack() {
        sim.eventLoop = _ -> {};
        sim.batch(Sim.COLD_BURST, call -> call.model = "elsewhere");
        startBatchesOnASlowLoop();
        sim.time.advance(1.1 * BATCHES * CALLS * 3 * STEP_SECONDS);

        assertThat(sim.lost()).isEqualTo(Sim.COLD_BURST);
    }

    @Test
    void aProbeThatIsStuckInItsClientHoldsItsScopeForSecondsAtMost() {
        sim.refusing(4, Fault.of(429, ""));
        sim.eventLoop = _ -> {};
        SimCall probe = sim.call().start();
        sim.time.runWhile(probe.sentAt::isEmpty, 60);
        sim.eventLoop = null;
        SimCall next = sim.one();

        assertThat(next.succeeded()).isTrue();
        assertThat(next.sentAt.getFirst() - next.startedAt).isBetween(1.0, 6.0);
    }

    @Test
    void connectionsThatAreSlowToOpenHoldNothingBack() {
        sim.eventLoop = Runnable::run;
        sim.connectSeconds = 0.3;
        startBatches();
        sim.finish();

        // The ramp alone takes a second and a half for so many calls.
        assertThat(sim.calls)
                .allSatisfy(call -> assertThat(call.sentAt.getFirst()).isLessThan(1.5));
    }
}
