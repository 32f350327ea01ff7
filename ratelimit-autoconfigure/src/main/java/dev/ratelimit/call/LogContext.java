package dev.ratelimit.call;

import java.util.Map;
import org.slf4j.MDC;

/** A caller's MDC, kept for the threads that go on with its call. */
public final class LogContext {

    private static final LogContext EMPTY = new LogContext(Map.of());

    private final Map<String, String> entries;

    private LogContext(Map<String, String> entries) {
        this.entries = entries;
    }

    public static LogContext current() {
        Map<String, String> entries = MDC.getCopyOfContextMap();
        return entries == null || entries.isEmpty() ? EMPTY : new LogContext(entries);
    }

    public void run(Runnable task) {
        LogContext before = current();
        if (before == this) {
            task.run();
            return;
        }
        MDC.setContextMap(entries);
        try {
            task.run();
        } finally {
            MDC.setContextMap(before.entries);
        }
    }
}
