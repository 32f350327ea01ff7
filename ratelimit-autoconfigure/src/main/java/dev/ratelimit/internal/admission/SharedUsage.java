package dev.ratelimit.internal.admission;

import dev.ratelimit.TenantLimits;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.usage.Amounts;
import dev.ratelimit.internal.usage.Reservation;
import dev.ratelimit.internal.usage.Tenant;
import dev.ratelimit.internal.usage.UsageStore;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps tenants' accounts in step with a store. An account has one exchange under way at a time, and the calls that
 * come meanwhile go together in the next. All state is under admission's lock.
 */
final class SharedUsage {

    /** News that no call waits for rides on the next booking, if one comes within this time. */
    private static final double RIDE_SECONDS = 0.1;

    /** Bounds the time for which one script keeps the store busy. */
    private static final int MOST_BOOKINGS = 128;

    /** Bounds the reports that follow an outage at once. It is more than one Redis takes in that time. */
    private static final int MOST_REPORTS = 1000;

    private record Asking(UsageStore.Booking booking, Consumer<Boolean> then) {}

    /** Exists while an account has running calls or anything to tell. */
    private static final class State {
        final TenantAccount account;
        final Deque<Asking> waiting = new ArrayDeque<>(0);
        final List<Runnable> readers = new ArrayList<>(0);
        Amounts reserved = Amounts.NONE;
        Amounts paced = Amounts.NONE;
        Moment reportedAt = Moment.LONG_AGO;

        int running;
        boolean hasNews;
        boolean exchanging;

        State(TenantAccount account) {
            this.account = account.use(account.tenant());
        }
    }

    private final AdmissionLock core;
    private final UsageStore store;
    private final Map<TenantAccount, State> states = new LinkedHashMap<>();

    private boolean ticking;

    SharedUsage(AdmissionLock core, UsageStore store) {
        this.core = core;
        this.store = store;
    }

    /** {@code then} hears, outside the lock, whether the call may go. If so, it has to be released. */
    void book(TenantAccount account, UsageStore.Booking booking, Consumer<Boolean> then) {
        change(account, true, state -> state.waiting.add(new Asking(booking, then)));
    }

    void release(TenantAccount account, Reservation call) {
        // Another instance may be waiting for the slot.
        change(account, account.tenant().limits().concurrent() != null, state -> {
            state.running--;
            state.reserved = state.reserved.minus(call.most());
            state.paced = state.paced.minus(call.expected());
            state.hasNews = true;
        });
    }

    void charged(TenantAccount account, Amounts used) {
        change(account, false, state -> {
            state.paced = state.paced.plus(used);
            state.hasNews = true;
        });
    }

    /** Runs {@code then} once the account holds what the store does now, or that has failed to answer. */
    void refresh(TenantAccount account, Runnable then) {
        change(account, true, state -> state.readers.add(then));
    }

    /** Completes once the store has been told what it has not heard yet. */
    CompletableFuture<Void> flush() {
        List<CompletableFuture<Void>> told = new ArrayList<>();
        for (TenantAccount account : core.read(now -> List.copyOf(states.keySet()))) {
            CompletableFuture<Void> done = new CompletableFuture<>();
            refresh(account, () -> done.complete(null));
            told.add(done);
        }
        return CompletableFuture.allOf(told.toArray(CompletableFuture[]::new));
    }

    private void change(TenantAccount account, boolean urgent, Consumer<State> step) {
        core.change(now -> {
            State state = states.computeIfAbsent(account, State::new);
            step.accept(state);
            if (urgent) {
                report(state, now);
            }
            keepTicking();
        });
    }

    private void keepTicking() {
        if (!ticking && !states.isEmpty()) {
            ticking = true;
            core.ticker().schedule(RIDE_SECONDS, () -> core.change(this::tick));
        }
    }

    private void tick(Moment now) {
        ticking = false;
        if (store.shares() == 1) {
            states.values().stream()
                    .filter(state ->
                            !state.exchanging && (state.hasNews || now.since(state.reportedAt) > store.renewSeconds()))
                    .limit(MOST_REPORTS)
                    .toList()
                    .forEach(state -> report(state, now));
        }
        keepTicking();
    }

    private void report(State state, Moment now) {
        if (state.exchanging) {
            return;
        }
        List<Asking> asking = Stream.generate(state.waiting::remove)
                .limit(Math.min(MOST_BOOKINGS, state.waiting.size()))
                .toList();
        List<Runnable> readers = List.copyOf(state.readers);
        Tenant tenant = state.account.tenant();
        long millis = core.tenants().millis();
        TenantLimits limits = tenant.limits();
        state.account
                .tally()
                .open(limits, tenant.hasPlan(), millis, core.tenants().zone());
        UsageStore.Report report = new UsageStore.Report(
                tenant,
                limits,
                millis,
                state.account.tally().running(millis),
                state.paced,
                state.running,
                state.reserved,
                asking.stream().map(Asking::booking).toList());
        state.readers.clear();
        state.paced = Amounts.NONE;
        state.reportedAt = now;
        state.hasNews = false;
        state.exchanging = true;
        core.afterwards(() -> store.exchange(
                report,
                totals -> core.change(time -> {
                    answered(state, report, totals, asking, time);
                    readers.forEach(core::afterwards);
                })));
    }

    private void answered(
            State state,
            UsageStore.Report report,
            UsageStore.@Nullable Totals totals,
            List<Asking> asking,
            Moment now) {
        for (int i = 0; i < asking.size(); i++) {
            Asking call = asking.get(i);
            // Without the store, the account's own gate has had the last word.
            boolean granted = totals == null || totals.granted().get(i);
            if (granted) {
                state.running++;
                state.reserved = state.reserved.plus(call.booking.reservation().most());
            }
            core.afterwards(() -> call.then.accept(granted));
        }
        if (totals == null) {
            state.hasNews = true;
        } else {

            adopt(state, report, totals, asking, now);
        }
        state.exchanging = false;
        if (!state.waiting.isEmpty() || !state.readers.isEmpty()) {
            report(state, now);
        } else if (!state.hasNews && state.running == 0) {
            states.remove(state.account);
            state.account.leave();
        }
    }

    private void adopt(
            State state, UsageStore.Report report, UsageStore.Totals totals, List<Asking> asking, Moment now) {
        TenantAccount account = state.account;
        for (int i = 0; i < report.counts().size(); i++) {
            UsageStore.Total total = totals.counts().get(i);
            account.tally().confirm(report.counts().get(i), total.end(), total.used());
        }
        // The store's figure lacks the calls that it has not granted, which hold their part here until they are put
        // back.
        Amounts unheard = Stream.concat(
                        state.waiting.stream(),
                        IntStream.range(0, asking.size())
                                .filter(i -> !totals.granted().get(i))
                                .mapToObj(asking::get))
                .map(call -> call.booking.reservation().expected())
                .reduce(state.paced, Amounts::plus);
        for (int i = 0; i < report.limits().caps().size(); i++) {
            TenantLimits.Cap cap = report.limits().caps().get(i);
            if (cap.period().isPaced()) {
                account.paces()
                        .set(
                                cap,
                                totals.paced().get(i)
                                        + unheard.of(cap.counted()).doubleValue(),
                                now);
            }
        }
        core.scheduler().queues().wake(account.order().first());
    }
}
