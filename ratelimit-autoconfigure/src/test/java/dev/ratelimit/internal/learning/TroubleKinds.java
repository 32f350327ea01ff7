package dev.ratelimit.internal.learning;

import static dev.ratelimit.internal.learning.JobKind.PLAIN;
import static dev.ratelimit.internal.learning.JobKind.STREAM;
import static dev.ratelimit.internal.learning.JobKind.only;
import static dev.ratelimit.internal.learning.JobKind.rule;
import static dev.ratelimit.internal.learning.JobKind.shallow;
import static dev.ratelimit.testkit.Dialect.ANTHROPIC;
import static dev.ratelimit.testkit.Dialect.OPENAI;
import static dev.ratelimit.testkit.Dialect.SILENT;
import static dev.ratelimit.testkit.Rule.Counts.REQUESTS;
import static dev.ratelimit.testkit.Rule.Refill.CLOCK_WINDOW;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.testkit.Rule;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/** Kinds of job in which errors and refusals mislead, or no limit is near. */
final class TroubleKinds {

    /** Where a quarter is refused at random, one call in a thousand is refused five times. */
    private static final int UNLUCKY = 3;

    private static final Quota ROOMY = Quota.perMinute(10_000, 20_000_000);

    private static final Fault REFUSAL = Fault.of(429, "{\"error\":{\"message\":\"Try later.\"}}");

    private static final Fault UNAVAILABLE = Fault.of(503, "Service unavailable");

    private TroubleKinds() {}

    /** Refusals and errors whose words point the wrong way. */
    static List<JobKind> misleading() {
        return List.of(
                new JobKind("bucket worded as capacity", job -> {
                    int requests = job.whole(240, 600);
                    job.provider("auto", SILENT, only(shallow(REQUESTS, requests, job.any(2, 10))))
                            .refusingWith(Fault.of(429, "{\"error\":{\"message\":\"The model is overloaded.\"}}"))
                            .batch(1.6 * requests, job.whole(64, 128), PLAIN);
                }),
                new JobKind("neighbour, and refusals without headers", job -> {
                    int tokens = job.whole(2e5, 6e5);
                    Quota alone = Quota.perMinute(0, tokens);
                    Quota crowded = alone.withNeighbour(0.7);
                    double busy = job.any(8, 15);
                    job.provider("openai", Dialect.OPENAI, crowded)
                            .changing(time -> time % 30 < busy ? crowded : alone)
                            .refusingWith(Fault.of(429, "{}"))
                            .latency(3, 20)
                            .batch(2.0 * tokens / Job.mean(300, 5000), 128, job.prompts(300, 5000));
                }),
                new JobKind("sliding window of a gateway", job -> {
                    int requests = job.whole(60, 200);
                    job.gateway(rule(REQUESTS, Rule.Refill.SLIDING_WINDOW, 2 * requests, 30))
                            .latency(2, 12)
                            .batch(6.0 * requests, job.whole(32, 96), PLAIN);
                }),
                new JobKind("chat beside a hidden sliding window", job -> {
                    int requests = job.whole(150, 400);
                    job.provider("auto", SILENT, only(rule(REQUESTS, Rule.Refill.SLIDING_WINDOW, requests, 20)))
                            .batch(3.0 * requests, 64, call -> call.with(CallOptions.of(Priority.BACKGROUND)))
                            .arrivals(
                                    job.randomly(30, 0.3, 40), call -> call.with(CallOptions.of(Priority.INTERACTIVE)));
                }),
                new JobKind("brief overloads, again and again", job -> {
                    double apart = job.any(30, 90);
                    job.provider("auto", SILENT, Quota.unlimited())
                            .mishap((_, time) -> time > apart && time % apart < 2 ? Fault.overloaded() : null)
                            .latency(1, 3)
                            .batch(3000, 20, PLAIN);
                }),
                new JobKind("brief troubles of all sorts beside chat", job -> {
                    double[] starts = job.randomly(12, 1 / 30.0, 20);
                    List<Fault> faults =
                            List.of(Fault.overloaded(), Fault.rateLimited(Duration.ofSeconds(1)), UNAVAILABLE);
                    job.provider("auto", SILENT, Quota.unlimited())
                            .mishap((_, time) -> IntStream.range(0, starts.length)
                                    .filter(i -> time >= starts[i] && time < starts[i] + 2)
                                    .mapToObj(i -> faults.get(i % faults.size()))
                                    .findFirst()
                                    .orElse(null))
                            .latency(1, 3)
                            .batch(3000, 20, call -> call.with(CallOptions.of(Priority.BACKGROUND)))
                            .arrivals(job.randomly(200, 1, 0), call -> call.with(CallOptions.of(Priority.INTERACTIVE)));
                }),
                new JobKind("bucket that answers 503", job -> {
                    int requests = job.whole(240, 1200);
                    job.provider("auto", SILENT, only(shallow(REQUESTS, requests, job.any(1, 10))))
                            .refusingWith(UNAVAILABLE)
                            .latency(0.5, 6)
                            .batch(1.6 * requests, job.whole(64, 200), PLAIN);
                }),
                new JobKind("slots that answer 503", job -> {
                    int slots = job.whole(4, 40);
                    job.provider("auto", SILENT, Quota.unlimited().withConcurrent(slots))
                            .refusingWith(UNAVAILABLE)
                            .latency(2, 12)
                            .batch(20.0 * slots, 3 * slots, PLAIN);
                }),
                new JobKind("window that answers 503", job -> {
                    int requests = job.whole(240, 600);
                    job.provider("auto", SILENT, only(rule(REQUESTS, CLOCK_WINDOW, requests, 10)))
                            .refusingWith(UNAVAILABLE)
                            .batch(2.0 * requests, 64, PLAIN);
                }),
                new JobKind("outage while a limit is learned", job -> {
                    int requests = job.whole(240, 600);
                    double from = job.any(1, 10);
                    job.provider("auto", SILENT, only(shallow(REQUESTS, requests, job.any(2, 10))))
                            .down(
                                    from,
                                    from + job.any(10, 40),
                                    job.random.nextBoolean() ? UNAVAILABLE : Fault.serverError())
                            .batch(2.0 * requests, 64, PLAIN);
                }));
    }

    /** Errors that are about one input, and say nothing of the others. */
    static List<JobKind> badInputs() {
        return List.of(
                new JobKind("inputs that always fail", job -> {
                    AtomicInteger calls = new AtomicInteger();
                    int from = job.whole(20, 200);
                    job.provider("auto", SILENT, Quota.unlimited())
                            .mishap((call, time) -> call.output == 0 ? Fault.serverError() : null)
                            .batch(
                                    1000,
                                    16,
                                    call -> call.output = calls.incrementAndGet() > from
                                                    && calls.get() <= from + 24
                                                    && calls.get() % 2 == 0
                                            ? 0
                                            : 40)
                            .mayLose = 12;
                }),
                new JobKind("only the largest are refused", job -> {
                    AtomicInteger calls = new AtomicInteger();
                    job.provider("auto", SILENT, Quota.unlimited())
                            .mishap((call, time) -> call.tokens > 10_000 ? REFUSAL : null)
                            .latency(2, 5)
                            .batch(
                                    1500,
                                    40,
                                    job.prompts(100, 5000)
                                            .andThen(call -> call.tokens +=
                                                    calls.incrementAndGet() % 60 < 2 && calls.get() < 600 ? 10_000 : 0))
                            .mayLose = 19;
                }));
    }

    private static Job chat(Job job, String type, Dialect dialect, Quota quota) {
        return job.provider(type, dialect, quota).latency(1, 4).arrivals(job.randomly(500, job.any(4, 8), 0), PLAIN);
    }

    private static Job steadyBatch(Job job, String type, Dialect dialect, Quota quota) {
        return job.provider(type, dialect, quota).latency(2, 5).batch(900, 40, PLAIN);
    }

    /** No limit is near, and a limiter can only get in the way. */
    static List<JobKind> harmless() {
        return List.of(
                new JobKind("steady chat", job -> {
                    int tokens = job.whole(3e5, 8e5);
                    double perSecond = 0.7 * tokens / 60 / Job.mean(300, 8000);
                    job.provider("openai", OPENAI, Quota.perMinute(5000, tokens))
                            .latency(1, 8)
                            .arrivals(
                                    job.randomly((int) (90 * perSecond), perSecond, 0),
                                    job.prompts(300, 8000).andThen(STREAM));
                }),
                new JobKind(
                        "short job",
                        job -> job.provider("openai", OPENAI, Quota.perMinute(30_000, 150_000_000))
                                .latency(2, job.any(4, 20))
                                .batch(job.whole(40, 250), 256, job.prompts(100, 10_000))),
                new JobKind(
                        "chat under heavy overload",
                        job -> chat(job, "auto", SILENT, Quota.unlimited().withShedding(0.25))
                                .refusingWith(UNAVAILABLE)
                                .mayLose = UNLUCKY),
                new JobKind(
                        "thousands of slow calls",
                        job -> job.provider("auto", SILENT, Quota.unlimited())
                                .latency(20, 60)
                                .batch(2000, 2000, PLAIN)),
                new JobKind(
                        "chat under heavy shedding",
                        job -> chat(job, "auto", SILENT, Quota.unlimited().withShedding(0.25)).mayLose = UNLUCKY),
                new JobKind("fan-out", job -> {
                    int size = job.whole(30, 150);
                    job.provider("openai", OPENAI, ROOMY)
                            .latency(1, 3)
                            .timedFrom(10)
                            .arrivals(
                                    IntStream.range(0, 5 * size)
                                            .mapToDouble(i -> 20 * Math.floorDiv(i, size))
                                            .toArray(),
                                    PLAIN);
                }),
                new JobKind("a key for each user", job -> {
                    int size = job.whole(5, 20);
                    AtomicInteger calls = new AtomicInteger();
                    job.provider("openai", OPENAI, ROOMY)
                            .latency(1, 3)
                            .arrivals(
                                    IntStream.range(0, 30 * size)
                                            .mapToDouble(i -> 3 * Math.floorDiv(i, size))
                                            .toArray(),
                                    call -> call.key("user" + calls.getAndIncrement() / size));
                }),
                new JobKind(
                        "shedding",
                        job -> steadyBatch(
                                job, "auto", SILENT, Quota.unlimited().withShedding(job.any(0.02, 0.12)))),
                new JobKind(
                        "one false refusal",
                        job -> chat(job, "openai", OPENAI, ROOMY)
                                .once(job.any(5, 30), Fault.rateLimited(Duration.ofSeconds(job.whole(1, 20))))),
                new JobKind("storm", job -> {
                    double end = 10 + job.any(5, 30);
                    chat(job, "auto", SILENT, Quota.unlimited())
                            .down(10, end, REFUSAL)
                            .timedFrom(end + 20);
                }),
                new JobKind("false header", job -> {
                    double at = job.any(5, 20);
                    chat(job, "auto", SILENT, Quota.unlimited())
                            .timedFrom(at + 15)
                            .once(
                                    at,
                                    Fault.of(200, "{}")
                                            .withHeader("x-ratelimit-limit-requests", "1")
                                            .withHeader("x-ratelimit-remaining-requests", "0")
                                            .withHeader("x-ratelimit-reset-requests", "60s"));
                }),
                new JobKind(
                        "false concurrency error",
                        job -> chat(job, "anthropic", ANTHROPIC, Quota.unlimited())
                                .once(0, Fault.of(429, "{\"error\":{\"message\":\"Too many concurrent requests\"}}"))),
                new JobKind(
                        "false billing error",
                        job -> steadyBatch(job, "openai", OPENAI, ROOMY)
                                .once(job.any(5, 30), Fault.noCredit())
                                .mayLose = 1),
                new JobKind("server errors", job -> {
                    double share = job.any(0.02, 0.1);
                    steadyBatch(job, "openai", OPENAI, ROOMY)
                            .mishap((call, time) -> job.random.nextDouble() < share ? Fault.serverError() : null);
                }),
                new JobKind(
                        "outage",
                        job -> steadyBatch(job, "openai", OPENAI, ROOMY)
                                .down(15, 15 + job.any(15, 40), Fault.overloaded())));
    }
}
