package dev.ratelimit.internal.call;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The server's threads that are serving a web request, and the bound on how many of them wait in the starter. */
public final class RequestThreads {

    @SuppressWarnings("ThreadLocalUsage") // Each application context counts its own request threads.
    private final ThreadLocal<@Nullable Serving> current = new ThreadLocal<>();

    private final int places;

    /** These are guarded by this. */
    private final Map<String, Integer> byCappedTenant = new HashMap<>();

    private int taken;
    private int takenByCapped;

    public RequestThreads(int mostWaiting) {
        this.places = mostWaiting;
    }

    /** Calls that their tenant's caps hold share half of the places, and one tenant takes at most half of what others leave. */
    private synchronized boolean take(@Nullable String cappedTenant) {
        boolean free = taken < places
                && (cappedTenant == null || byCappedTenant.getOrDefault(cappedTenant, 0) < places / 2 - takenByCapped);
        if (free) {
            count(cappedTenant, 1);
        }
        return free;
    }

    private synchronized void count(@Nullable String cappedTenant, int change) {
        taken += change;
        if (cappedTenant != null) {
            takenByCapped += change;
            byCappedTenant.merge(cappedTenant, change, (before, more) -> before + more == 0 ? null : before + more);
        }
    }

    /** This thread serves a request until the result is closed. */
    public Serving serve() {
        Serving serving = new Serving();
        current.set(serving);
        return serving;
    }

    @Nullable
    Serving current() {
        return current.get();
    }

    /** One request on one thread. It takes one place however many of its calls wait, and none once it lets go of the thread. */
    public final class Serving implements AutoCloseable {

        private int waiting;
        private boolean over;
        private @Nullable String heldFor;

        private Serving() {}

        /** False if the call must be refused. */
        synchronized boolean startWaiting(@Nullable String cappedTenant) {
            heldFor = waiting == 0 ? cappedTenant : heldFor;
            boolean allowed = over || waiting > 0 || take(cappedTenant);
            waiting += allowed ? 1 : 0;
            return allowed;
        }

        synchronized void stopWaiting() {
            if (--waiting == 0 && !over) {
                count(heldFor, -1);
            }
        }

        @Override
        public synchronized void close() {
            current.remove();
            if (waiting > 0 && !over) {
                count(heldFor, -1);
            }
            over = true;
        }
    }
}
