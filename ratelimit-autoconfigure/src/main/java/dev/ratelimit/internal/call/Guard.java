package dev.ratelimit.internal.call;

import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the application's code so that nothing it throws reaches the call. Each source's first failure is logged. */
final class Guard {

    private static final Logger LOG = LoggerFactory.getLogger(Guard.class);

    /** Bounded by the classes of the application's listeners. */
    private final Set<Class<?>> logged = ConcurrentHashMap.newKeySet();

    <T> @Nullable T get(Class<?> source, Callable<@Nullable T> code) {
        try {
            return code.call();
        } catch (Throwable failure) {
            if (logged.add(source)) {
                LOG.warn("{} failed. Calls go on, and its later failures are not logged", source.getName(), failure);
            }
            return null;
        }
    }

    void run(Class<?> source, Runnable code) {
        get(source, Executors.callable(code));
    }

    /** Runs the task, which is not guarded, whether or not the scope around it can be opened and closed. */
    void within(Class<?> source, Callable<@Nullable AutoCloseable> open, Runnable task) {
        AutoCloseable scope = get(source, open);
        try {
            task.run();
        } finally {
            if (scope != null) {
                get(source, () -> {
                    scope.close();
                    return null;
                });
            }
        }
    }
}
