package dev.ratelimit.internal.call;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.budget.Moment;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Notices a retry layer above the starter: a call that has spent its attempts comes again, and multiplies them. */
final class RepeatedCalls {

    private static final Logger LOG = LoggerFactory.getLogger(RepeatedCalls.class);
    private static final int REMEMBERED = 4096;
    private static final double KEEP_SECONDS = 60;

    /** By the body's length first, so that other requests need not be hashed. */
    private final Map<Integer, Set<Integer>> failed = new ConcurrentHashMap<>();

    private final AtomicInteger count = new AtomicInteger();
    private final AtomicBoolean warned = new AtomicBoolean();
    private volatile Moment failedAt = Moment.LONG_AGO;

    void failed(CallRequest request, Moment now) {
        if (now.since(failedAt) > KEEP_SECONDS || count.incrementAndGet() > REMEMBERED) {
            failed.clear();
            count.set(0);
        }
        failedAt = now;
        if (request.body() != null) {
            failed.computeIfAbsent(request.body().remaining(), length -> ConcurrentHashMap.newKeySet())
                    .add(request.fingerprint());
        }
    }

    boolean isRepeat(CallRequest request, Scope scope, Moment now) {
        Set<Integer> alike = request.body() == null || now.since(failedAt) > KEEP_SECONDS
                ? null
                : failed.get(request.body().remaining());
        boolean repeat = alike != null && alike.remove(request.fingerprint());
        if (repeat && !warned.getAndSet(true)) {
            LOG.warn(
                    "A call to {} was made again after it had spent its attempts. If @Retryable, @Retry or a library's retries did that, "
                            + "remove them: they multiply the requests. The meter ratelimit.repeats counts such calls",
                    scope);
        }
        return repeat;
    }
}
