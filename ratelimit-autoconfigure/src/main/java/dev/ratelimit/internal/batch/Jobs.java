package dev.ratelimit.internal.batch;

import dev.ratelimit.Batch;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Names;
import io.micrometer.core.instrument.MeterRegistry;
import java.time.temporal.ChronoUnit;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;
import org.springframework.context.SmartLifecycle;

/** All batches of the application. It logs their progress, and stops them when the application shuts down. */
public final class Jobs implements SmartLifecycle {
    private static final Logger LOG = LoggerFactory.getLogger("dev.ratelimit.batches");
    private static final double LOG_SECONDS = 10;
    private static final int MOST_RUNNING = 10_000;
    private static final int ENDED_KEPT = 20;

    /** An executor's job has ended once it has had no task for this long. Its next task starts another. */
    private static final double IDLE_SECONDS = 60;

    private final Engine engine;
    private final BatchMeters meters;

    /** These are guarded by this. */
    private final Set<Job> running = new LinkedHashSet<>();

    private final Map<String, Job> executors = new HashMap<>();
    private final Deque<Batch.Progress> ended = new ArrayDeque<>();
    private boolean logging;
    private volatile boolean started;
    private volatile boolean stopped;

    public Jobs(Engine engine, MeterRegistry registry) {
        this.engine = engine;
        this.meters = new BatchMeters(
                registry, name -> progress(name::equals), engine.ticker().clock());
    }

    Job open(String name, @Nullable Long total, boolean isBatch, int ceiling) {
        String plain = Names.clean(name.strip().replace(' ', '-'));
        Job job;
        synchronized (this) {
            Job known = isBatch ? null : executors.get(plain + " " + ceiling);
            if (known != null) {
                return known;
            }
            if (stopped || running.size() >= MOST_RUNNING) {
                throw new RejectedExecutionException(
                        stopped
                                ? "The application is shutting down"
                                : "There may be at most " + MOST_RUNNING + " batches at once");
            }
            job = new Job(plain, total, isBatch, ceiling, engine);
            running.add(job);
            if (!isBatch) {
                executors.put(plain + " " + ceiling, job);
            }
            keepLogging();
        }
        meters.add(plain);
        return job;
    }

    /** Waits for a batch's end, and notes it. */
    void close(Job job) throws InterruptedException {
        job.awaitEnd();
        ended(job);
    }

    private synchronized List<Job> idleExecutors() {
        List<Job> idle = executors.values().stream()
                .filter(job -> job.idleSeconds() > IDLE_SECONDS)
                .toList();
        executors.values().removeAll(idle);
        return idle;
    }

    private void ended(Job job) {
        Batch.Progress last = job.progress();
        synchronized (this) {
            running.remove(job);
            ended.add(last);
            if (ended.size() > ENDED_KEPT) {
                ended.remove();
            }
        }
        LOG.atLevel(last.state() == Batch.State.STOPPED || last.failed() > 0 ? Level.WARN : Level.INFO)
                .log(line(last));
    }

    private synchronized void keepLogging() {
        if (!logging && !running.isEmpty()) {
            logging = true;
            engine.ticker().schedule(LOG_SECONDS, () -> {
                synchronized (this) {
                    logging = false;
                    keepLogging();
                }
                idleExecutors().forEach(this::ended);
                running().stream().filter(Job::isRunning).forEach(job -> LOG.info(line(job.progress())));
            });
        }
    }

    private static String line(Batch.Progress batch) {
        StringBuilder line = new StringBuilder("Batch " + batch.name()
                + switch (batch.state()) {
                    case RUNNING -> ": ";
                    case ENDED -> " has ended: ";
                    case STOPPED -> " was stopped, and its results and unread() have the items that were not done: ";
                });
        line.append(batch.done() + (batch.total() == null ? "" : " of " + batch.total()) + " done, " + batch.failed()
                + " failed, ");
        if (batch.state() == Batch.State.RUNNING) {
            line.append(String.format(Locale.ROOT, "%d running, %.1f a second, ", batch.running(), batch.perSecond()));
        }
        line.append(batch.tokens() + " tokens");
        line.append(
                batch.cost() == null
                        ? ""
                        : ", cost " + batch.cost().stripTrailingZeros().toPlainString());
        line.append(batch.waitingFor() == null ? "" : "; waits for " + batch.waitingFor());
        line.append(
                batch.expectedEnd() == null
                        ? ""
                        : "; expected to end at " + batch.expectedEnd().truncatedTo(ChronoUnit.SECONDS));
        return line.toString();
    }

    private synchronized List<Job> running() {
        return List.copyOf(running);
    }

    /** Those that run and the last few that have ended, in the order in which they started. */
    public List<Batch.Progress> progress(Predicate<String> name) {
        List<Job> open;
        List<Batch.Progress> over;
        synchronized (this) {
            open = running();
            over = List.copyOf(ended);
        }
        return Stream.concat(
                        open.stream().filter(job -> name.test(job.name())).map(Job::progress),
                        over.stream().filter(batch -> name.test(batch.name())))
                .sorted(Comparator.comparingLong(Batch.Progress::id))
                .toList();
    }

    @Override
    public void start() {
        synchronized (this) {
            if (stopped) {
                running.removeAll(executors.values());
                executors.clear();
            }
        }
        started = true;
        stopped = false;
    }

    /** Answers that are on their way have been paid for, so their items may end while the shutdown lasts. */
    @Override
    public void stop(Runnable then) {
        stopped = true;
        started = false;
        List<Job> all = running();
        all.forEach(job -> job.stop(false));
        BlockingCall.HELPERS.submit(() -> {
            for (Job job : all) {
                job.awaitEnd();
            }
            then.run();
            return null;
        });
    }

    @Override
    public void stop() {
        stop(() -> {});
    }

    @Override
    public boolean isRunning() {
        return started;
    }

    /** A context that Spring's test support pauses is used again. */
    @Override
    public boolean isPauseable() {
        return false;
    }

    /** The shutdown's time is over. */
    public void close() {
        running().forEach(job -> job.stop(true));
    }
}
