package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Pools of two to five members with drawn troubles, in light and in heavy traffic, on the virtual clock. */
@Tag("sweep")
class DrawnPoolsTest {
    private static final int FIRST_SEED = Integer.getInteger("pools.first", 0);
    private static final int PER_MINUTE = 300;
    private static final double USUAL_SECONDS = 1;
    private static final double CUT_SECONDS = 0.8;
    private static final double PATIENCE_SECONDS = 60;

    enum Trouble {
        HEALTHY,
        SLOW,
        HANGING,
        CUTTING,
        SPENT,
        DOWN,
        NO_MODEL
    }

    private static final class Pool {
        final List<Trouble> members;
        final Sim sim;
        final Map<Integer, List<Double>> arrivals = new HashMap<>();
        final Map<SimCall, Integer> lastMember = new HashMap<>();

        Pool(long seed, List<Trouble> members) {
            this.members = members;
            sim = new Sim(
                    seed,
                    IntStream.range(0, members.size())
                            .mapToObj(i -> "providers.p.pool[" + i + "].api-key=key-" + (char) ('a' + i))
                            .toArray(String[]::new));
            sim.queueing = this::serve;
        }

        static Pool drawn(long seed) {
            Random random = new Random(seed * 7919);
            List<Trouble> members = new ArrayList<>(List.of(Trouble.HEALTHY));
            random.ints(1 + random.nextInt(4), 0, Trouble.values().length)
                    .forEach(i -> members.add(Trouble.values()[i]));
            Collections.shuffle(members, random);
            return new Pool(seed, members);
        }

        private void serve(SimCall call, SimCall.Reply reply) {
            call.account = call.reroute() == null
                    ? "a"
                    : call.reroute().headers().get("Authorization").getFirst().substring(11);
            int member = call.account.charAt(0) - 'a';
            arrivals.computeIfAbsent(member, key -> new ArrayList<>()).add(sim.time.now());
            lastMember.put(call, member);
            call.latency = USUAL_SECONDS * sim.between(0.5, 2) * (members.get(member) == Trouble.SLOW ? 10 : 1);
            switch (members.get(member)) {
                case HEALTHY, SLOW ->
                    reply.answer(sim.answer(
                            call, Dialect.OPENAI, Quota.perMinute(PER_MINUTE, 0).withFilled(0.05)));
                case HANGING -> sim.time.schedule(PATIENCE_SECONDS, call::cancel);
                case CUTTING -> {
                    call.stream = true;
                    reply.firstToken();
                    sim.time.schedule(CUT_SECONDS, reply::cut);
                }
                case SPENT -> reply.answer(SimCall.Answer.of(Fault.noCredit()));
                case DOWN -> reply.answer(SimCall.Answer.of(Fault.serverError()));
                case NO_MODEL ->
                    reply.answer(SimCall.Answer.of(Fault.of(404, "{\"error\":{\"code\":\"model_not_found\"}}")));
            }
        }

        /** Only a hanging or cutting member loses calls: until it has given itself away, and then its probes. */
        void assertLosesOnlyWhatItMust(boolean light) {
            assertThat(sim.calls)
                    .as("%s", members)
                    .allMatch(call -> call.accepted <= 1)
                    .filteredOn(call -> !call.succeeded())
                    .allMatch(call -> lastMember.containsKey(call) && losesCalls(lastMember.get(call)));
            arrivals.forEach((member, times) -> {
                assertThat(losesCalls(member) ? times.size() : 0)
                        .as("taken by %s in %s", member, members)
                        .isLessThanOrEqualTo(light ? 8 : 80);
                double knownAt = times.getFirst() + (members.get(member) == Trouble.HANGING ? (light ? 25 : 8) : 1);
                long probes = times.stream().filter(time -> time > knownAt).count();
                assertThat(losesCalls(member) ? probes : 0)
                        .as("probes of %s in %s", member, members)
                        .isLessThanOrEqualTo(light ? sim.calls.size() / 20 : 4 + (long) (sim.end() / 15));
            });
        }

        private boolean losesCalls(int member) {
            return members.get(member) == Trouble.HANGING || members.get(member) == Trouble.CUTTING;
        }

        void trickle(int calls, double apart, Priority priority) {
            for (int i = 0; i < calls; i++) {
                sim.call().with(CallOptions.of(priority)).start();
                sim.time.advance(apart);
            }
        }
    }

    static IntStream seeds() {
        return IntStream.range(FIRST_SEED, FIRST_SEED + Integer.getInteger("pools.draws", 40));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void inLightTraffic(int seed) {
        Pool pool = Pool.drawn(seed);
        pool.trickle(100, 3, Priority.INTERACTIVE);
        pool.sim.finish();
        pool.assertLosesOnlyWhatItMust(true);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void inHeavyTraffic(int seed) {
        Pool pool = Pool.drawn(seed);
        pool.sim.batch(1000, call -> call.with(CallOptions.of(Priority.BACKGROUND)));
        pool.sim.time.advance(20);
        pool.trickle(10, 2, Priority.INTERACTIVE);
        pool.sim.finish();

        pool.assertLosesOnlyWhatItMust(false);
        assertThat(pool.sim.calls.subList(1000, 1010))
                .as("chat is no probe")
                .allMatch(call -> call.succeeded() && call.sentAt.size() <= 2);
        assertThat(pool.sim.calls.stream()
                        .filter(SimCall::succeeded)
                        .mapToDouble(call -> call.endedAt)
                        .max()
                        .orElseThrow())
                .as("no slower than its best member")
                .isLessThan(1010 * 60.0 / PER_MINUTE + 5);
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3, 4, 5})
    void healthyMembersGiveTheSumOfTheirQuotas(int members) {
        Pool pool = new Pool(FIRST_SEED, Collections.nCopies(members, Trouble.HEALTHY));
        pool.sim.batch(2 * PER_MINUTE * members, call -> call.with(CallOptions.of(Priority.BACKGROUND)));

        assertThat(pool.sim.finish().lost()).isZero();
        assertThat(pool.sim.end()).isLessThan(0.975 * 120 / 0.95);
    }

    @ParameterizedTest
    @EnumSource(names = {"HANGING", "CUTTING", "SPENT", "DOWN", "NO_MODEL"})
    void aMemberComesBackByItself(Trouble trouble) {
        Pool pool = new Pool(FIRST_SEED, new ArrayList<>(List.of(trouble, Trouble.HEALTHY)));
        pool.sim.batch(1500, call -> call.with(CallOptions.of(Priority.BACKGROUND)));
        pool.sim.time.advance(70);
        pool.members.set(0, Trouble.HEALTHY);
        pool.sim.time.advance(40);

        assertThat(pool.arrivals.get(0)).filteredOn(time -> time > 90).hasSizeGreaterThanOrEqualTo(PER_MINUTE / 3 - 5);
    }

    @Test
    void ifAllAreBadACallGoesToItsOwn() {
        Pool pool = new Pool(FIRST_SEED, Collections.nCopies(3, Trouble.CUTTING));
        pool.trickle(7, 1, Priority.NORMAL);

        assertThat(pool.arrivals.get(0)).hasSize(5);
    }
}
