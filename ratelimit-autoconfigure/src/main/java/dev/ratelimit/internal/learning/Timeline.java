package dev.ratelimit.internal.learning;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Moment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;

/** A copy of a scope's log as columns, since every measure runs over all of it. Times are seconds on our clock. */
final class Timeline {

    /** Requests that leave within this share of a round trip may overtake each other. */
    private static final double OVERTAKING = 0.25;
    /** If fewer of those were refused, it may have been at random, and sorting them would only invent a limit. */
    private static final double BEYOND_CHANCE = 1 / 3.0;

    /** What has happened on so many occasions is no single trouble. */
    private static final int SEVERAL_OCCASIONS = 3;

    private static final double APART_SECONDS = 0.2;
    private static final double BRIEF_SECONDS = 5;

    final int size;
    final double[] at;

    /** When the provider had finished with it, which is a round trip before we knew. */
    final double[] endedAt;

    final double[] requests;
    final double[] tokens;

    /** Tokens that were reserved at the start and given back at the end. */
    final double[] refund;

    final boolean[] took;
    /** The attempts in the order of their ends, and how many of those had ended when each was sent. */
    final int[] byEnd;

    final int[] endedBefore;
    final List<Sent> attempts;
    private final Circumstances known;

    /**
     * What else is known when the copy is made.
     *
     * @param clockOffset the provider's clock, in seconds since the epoch, less ours
     * @param settled an attempt from before this time that has not been refused was accepted
     * @param statedRates limits per second that headers have stated
     */
    record Circumstances(
            TokenCosts costs,
            RoundTrips roundTrips,
            double clockOffset,
            Moment settled,
            Map<Unit, Double> statedRates) {}

    Timeline(List<Sent> log, Circumstances known) {
        this.attempts = inOrderOfArrival(log, known.roundTrips.usual() * OVERTAKING);
        this.known = known;
        this.size = log.size();
        this.at = log.stream().mapToDouble(sent -> sent.at().seconds()).toArray();
        this.endedAt =
                column(sent -> Math.max(sent.at().seconds(), sent.endedAt().seconds() - known.roundTrips.network()));
        this.requests = column(sent -> sent.charged().requests());
        this.tokens = column(sent -> sent.took()
                ? known.costs.taken(sent, Unit.TOKENS)
                : sent.booked().tokens());
        this.refund = column(sent -> known.costs.reserves() && sent.took() && !sent.isRunning()
                ? sent.booked().tokens() - sent.charged().tokens()
                : 0);
        this.took = new boolean[size];
        IntStream.range(0, size).forEach(i -> took[i] = attempts.get(i).took());
        this.byEnd = IntStream.range(0, size)
                .boxed()
                .sorted(Comparator.comparingDouble(i -> endedAt[i]))
                .mapToInt(i -> i)
                .toArray();
        this.endedBefore = new int[size];
        for (int i = 0, ended = 0; i < size; i++) {
            while (ended < size && endedAt[byEnd[ended]] <= at[i] && byEnd[ended] < i) {
                ended++;
            }
            endedBefore[i] = ended;
        }
    }

    /** Of attempts that left together, those that were accepted must have arrived first. */
    private static List<Sent> inOrderOfArrival(List<Sent> log, double togetherSeconds) {
        List<Sent> ordered = new ArrayList<>(log);
        int first = 0;
        for (int i = 1; i <= log.size(); i++) {
            if (i == log.size() || log.get(i).at().since(log.get(first).at()) > togetherSeconds) {
                List<Sent> together = ordered.subList(first, i);
                if (together.stream().filter(sent -> !sent.took()).count() > BEYOND_CHANCE * together.size()) {
                    together.sort(Comparator.comparing(sent -> !sent.took()));
                }
                first = i;
            }
        }
        return ordered;
    }

    private double[] column(ToDoubleFunction<Sent> value) {
        return attempts.stream().mapToDouble(value).toArray();
    }

    /** Whether it stands for several old attempts, or for another instance's. */
    boolean isJoined(int i) {
        return attempts.get(i).call() == 0;
    }

    boolean isAccepted(int i) {
        Sent sent = attempts.get(i);
        return sent.result() == Sent.Result.ACCEPTED
                || (sent.result() == Sent.Result.PENDING && !sent.at().isAfter(known.settled));
    }

    boolean isRefused(int i) {
        return attempts.get(i).result() == Sent.Result.REFUSED;
    }

    /** The refusals that may speak of a limit. They come in runs, with no success between. */
    int[] evidence() {
        boolean recurring =
                occasions(IntStream.range(0, size).filter(this::isRefused).toArray()) >= SEVERAL_OCCASIONS;
        IntStream.Builder evidence = IntStream.builder();
        int calmSince = 0;
        int first = next(0, this::isRefused);
        while (first < size) {
            int end = next(first, this::isAccepted);
            int[] run = IntStream.range(first, end).filter(this::isRefused).toArray();
            double seconds = at[Math.min(end, size - 1)] - at[first];
            boolean brief = end < size && seconds < BRIEF_SECONDS;
            // A limit that our pace exceeds refuses for long, or again soon. A passing trouble does neither.
            boolean passing = brief
                    && run.length >= SEVERAL_OCCASIONS
                    && seconds > APART_SECONDS
                    && seconds < (at[first] - at[calmSince]) / 2;
            for (int i = 0; i < run.length; i++) {
                // Neither that nor an outage teaches anything, unless it comes again and again. Then its first few
                // refusals count.
                boolean trouble = passing || (isOverload(run[i]) && !brief);
                if (!trouble || (recurring && i < SEVERAL_OCCASIONS)) {
                    evidence.add(run[i]);
                }
            }
            calmSince = end;
            first = next(end, this::isRefused);
        }
        return evidence.build().toArray();
    }

    /** From where the log holds so many successes; 0 if it has fewer. */
    int startOfLastAccepted(int count) {
        int[] accepted = IntStream.range(0, size).filter(this::isAccepted).toArray();
        return accepted.length > count ? accepted[accepted.length - count] : 0;
    }

    private int next(int from, IntPredicate which) {
        return IntStream.range(from, size).filter(which).findFirst().orElse(size);
    }

    /** Whether the refusal said that too many calls were running. */
    boolean namesSlots(int i) {
        return attempts.get(i).kind() == Diagnosis.Kind.CONCURRENCY;
    }

    private boolean isOverload(int i) {
        return attempts.get(i).kind() == Diagnosis.Kind.CAPACITY;
    }

    /** How often these refusals began anew, well apart and with a success between. */
    long occasions(int[] refused) {
        return IntStream.range(0, refused.length)
                .filter(i -> i == 0
                        || (at[refused[i]] - at[refused[i - 1]] > APART_SECONDS
                                && IntStream.range(refused[i - 1], refused[i]).anyMatch(this::isAccepted)))
                .count();
    }

    /** 0 if none was named. */
    double statedRate(Unit unit) {
        return known.statedRates.getOrDefault(unit, 0.0);
    }

    /** From the attempt's arrival to the end of its window on the provider's clock. */
    double toWindowEnd(int i, double seconds) {
        double arrival = at[i] + known.roundTrips.network() + known.clockOffset;
        return (Math.floor(arrival / seconds) + 1) * seconds - arrival;
    }
}
