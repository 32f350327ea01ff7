package dev.ratelimit.internal.redis;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.Moment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.DoubleSupplier;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * One scope's traffic with Redis. One exchange is under way at a time, and the bookings that come meanwhile go together
 * in the next, so a slow Redis delays calls without limiting how many there are.
 */
final class RedisLedger implements BudgetStore.Ledger {

    /** A release that nobody waits for rides on the next booking, if one comes within this time. */
    private static final double RIDE_SECONDS = 0.1;

    private static final double SLOT_RETRY_SECONDS = 0.025;
    private static final double LONGEST_JITTER_SECONDS = 10;
    private static final double KEEP_SECONDS = 3600;

    /** Bounds the time for which one script keeps Redis busy. */
    private static final int MOST_BOOKINGS = 128;

    private static final int MOST_RELEASES = 10_000;

    /** After a longer silence, what others have sent can no longer be placed in time. */
    private static final double IN_TOUCH_SECONDS = 10;

    private final Link link;
    private final BudgetStore.Local local;
    private final DoubleSupplier random;
    private final Consumer<RedisLedger> closed;
    private final String name;
    private final List<String> keys = new ArrayList<>();
    private final AtomicLong ids = new AtomicLong();

    /** These three belong to the exchange that is under way. */
    private final List<Replica> replicas;

    private Moment answeredAt = Moment.LONG_AGO;
    private boolean paceKnown;

    private final Deque<BudgetStore.Booking> waiting = new ArrayDeque<>(0);
    private final Map<BudgetStore.Booking, String> leases = new HashMap<>(0);
    private final List<String> released = new ArrayList<>(0);

    private Cost refused = Cost.NONE;
    private boolean exchanging;
    private boolean due;
    private boolean riding;
    private boolean renewing;
    private volatile boolean capped;
    private volatile boolean paused;

    /** What one exchange carries. */
    private record Batch(
            Map<BudgetStore.Booking, String> bookings, List<String> release, List<String> renew, Cost refused) {}

    RedisLedger(
            Link link,
            Scope scope,
            List<String> path,
            BudgetStore.Local local,
            DoubleSupplier random,
            long number,
            Consumer<RedisLedger> closed) {
        this.link = link;
        this.local = local;
        this.random = random;
        this.closed = closed;
        this.name = link.instance + ":" + number;
        this.replicas = path.stream().map(budget -> new Replica(this::nextId)).toList();
        // One decision's keys share a hash slot: the account's, or the provider's if that has limits of its own.
        String tag = path.size() > 2 ? scope.provider() : scope.provider() + "/" + scope.account();
        for (String budget : path) {
            String key = link.settings.prefix() + ":v1:{" + tag + "}:" + budget;
            keys.add(key + "#budget");
            keys.add(key + "#slots");
        }
    }

    private String nextId() {
        return name + ":" + ids.incrementAndGet();
    }

    @Override
    public void book(BudgetStore.Booking booking) {
        synchronized (this) {
            waiting.add(booking);
        }
        changed();
    }

    @Override
    public void release(BudgetStore.Booking booking, boolean turnedAway) {
        boolean urgent;
        synchronized (this) {
            String lease = leases.remove(booking);
            if (lease == null) {
                return;
            }
            remember(List.of(lease));
            refused = turnedAway ? refused.plus(booking.cost()) : refused;
            urgent = capped && link.isUp();
            if (!urgent && !riding) {
                riding = true;
                link.ticker.schedule(RIDE_SECONDS, this::ride);
            }
        }
        if (urgent) {
            changed();
        }
    }

    private void ride() {
        synchronized (this) {
            riding = false;
            due |= !released.isEmpty() && link.isUp();
        }
        exchange();
    }

    /** Leases that Redis may hold are given up once it is back. Past the bound, they run out by themselves. */
    private synchronized void remember(Collection<String> ended) {
        ended.stream().limit(Math.max(0, MOST_RELEASES - released.size())).forEach(released::add);
    }

    @Override
    public void changed() {
        synchronized (this) {
            due = true;
        }
        exchange();
    }

    /** Renews leases, and looks whether a pause has been lifted elsewhere. */
    void upkeep() {
        synchronized (this) {
            renewing = !leases.isEmpty();
            due |= link.isUp() && (renewing || paused || !released.isEmpty());
        }
        exchange();
    }

    private void exchange() {
        Batch batch;
        synchronized (this) {
            if (exchanging || (!due && waiting.isEmpty())) {
                return;
            }
            Map<BudgetStore.Booking, String> bookings = new LinkedHashMap<>();
            while (!waiting.isEmpty() && bookings.size() < MOST_BOOKINGS) {
                bookings.put(waiting.remove(), nextId());
            }
            batch = new Batch(
                    bookings, List.copyOf(released), renewing ? List.copyOf(leases.values()) : List.of(), refused);

            released.clear();
            refused = Cost.NONE;
            exchanging = true;
            due = false;
            renewing = false;
        }
        List<Facts> facts = new ArrayList<>();
        if (link.isUp()) {
            local.update((budgets, now) -> budgets.forEach(budget -> facts.add(Facts.take(budget, now))));
        }
        if (facts.isEmpty()) {
            answered(batch, facts, null);
        } else {
            link.exchange(Link.LEDGER, keys, request(batch, facts), reply -> answered(batch, facts, reply));
        }
    }

    private ObjectNode request(Batch batch, List<Facts> facts) {
        Parts parts = new Parts(link.offset());
        Moment now = facts.get(0).at();
        ObjectNode request = link.request().put("waiter", name);
        ArrayNode budgets = request.putArray("budgets");
        double keep = KEEP_SECONDS;
        for (int i = 0; i < facts.size(); i++) {
            Hold hold = facts.get(i).pause().hold();
            replicas.get(i).write(budgets.addObject(), facts.get(i), batch.refused, parts, i == 0);
            keep = facts.get(i).limits().stream()
                    .mapToDouble(limit -> limit.known().windowSeconds())
                    .reduce(
                            Math.max(
                                    keep,
                                    facts.get(i)
                                            .pause()
                                            .byOperatorUntil()
                                            .orLater(hold == null ? now : hold.until())
                                            .since(now)),
                            Math::max);
        }
        request.put("keepMs", Math.round(keep * 1000));
        batch.release.forEach(request.putArray("release")::add);
        batch.renew.forEach(request.putArray("renew")::add);
        ArrayNode bookings = request.putArray("bookings");
        batch.bookings.forEach((booking, lease) -> Replica.amounts(
                bookings.addObject()
                        .put("lease", lease)
                        .put("urgent", booking.urgent())
                        .put("test", booking.probe())
                        .putArray("cost"),
                booking.cost()));
        return request;
    }

    private void answered(Batch batch, List<Facts> facts, @Nullable JsonNode reply) {
        try {
            if (reply == null) {
                goOnAlone(batch, facts);
            } else {
                take(batch, facts.get(0), reply);
            }
        } finally {
            synchronized (this) {
                exchanging = false;
            }

            exchange();
        }
    }

    private void goOnAlone(Batch batch, List<Facts> facts) {
        replicas.forEach(Replica::forget);
        remember(batch.release);
        Cost spent =
                batch.bookings.keySet().stream().map(BudgetStore.Booking::cost).reduce(Cost.NONE, Cost::plus);
        AtomicBoolean known = new AtomicBoolean();
        local.update((budgets, now) -> {
            known.set(budgets.get(0).instances() > 1);
            for (int i = 0; i < budgets.size(); i++) {
                budgets.get(i).instances(Math.max(2, link.instances()), now);
                budgets.get(i)
                        .owe((facts.isEmpty() ? Cost.NONE : facts.get(i).owed().spent())
                                .plus(known.get() ? spent : Cost.NONE));
            }
        });
        if (known.get()) {
            batch.bookings.forEach(this::grant);
            return;
        }
        // Calls that were let go on the whole budget try again on the share.
        remember(batch.bookings.values());
        List<BudgetStore.Booking> again = new ArrayList<>(batch.bookings.keySet());
        synchronized (this) {
            again.addAll(waiting);
            waiting.clear();
        }
        again.forEach(booking -> booking.denied(WaitCause.STORE, 0));
    }

    private void grant(BudgetStore.Booking booking, String lease) {
        synchronized (this) {
            leases.put(booking, lease);
        }
        booking.granted();
    }

    private void take(Batch batch, Facts own, JsonNode reply) {
        Parts parts = new Parts(link.offset());
        Moment now = link.ticker.moment();
        JsonNode model = reply.path("budgets").path(0);
        List<BudgetStore.Booking> bookings = List.copyOf(batch.bookings.keySet());
        IntFunction<String> verdict = i -> reply.path("verdicts").path(i).asString("");
        Cost ours = IntStream.range(0, bookings.size())
                .filter(i -> verdict.apply(i).equals("granted"))
                .mapToObj(i -> bookings.get(i).cost())
                .reduce(
                        own.owed().spent().minus(new Cost(batch.refused.requests(), batch.refused.tokens(), 0, 0)),
                        Cost::plus);
        Cost accepted = replicas.get(0).acceptedSince(model);
        if (accepted != null
                && Math.abs(accepted.requests() - ours.requests()) >= 1
                && now.since(answeredAt) < IN_TOUCH_SECONDS) {
            local.sentElsewhere(accepted.minus(ours));
        }
        answeredAt = now;
        if (!paceKnown && model.path("parts").has(Parts.RAMP)) {
            local.provenPace(parts.pace(model.path("parts").path(Parts.RAMP)));
        }
        paceKnown = true;
        for (int i = 0; i < bookings.size(); i++) {
            BudgetStore.Booking booking = bookings.get(i);
            switch (verdict.apply(i)) {
                case "granted" -> grant(booking, requireNonNull(batch.bookings.get(booking)));
                case "requests" -> booking.denied(WaitCause.REQUEST_BUDGET, turn(own, booking));
                case "tokens" -> booking.denied(WaitCause.TOKEN_BUDGET, turn(own, booking));
                case "slots" -> booking.denied(WaitCause.CONCURRENCY, SLOT_RETRY_SECONDS);
                default -> booking.denied(WaitCause.STORE, SLOT_RETRY_SECONDS);
            }
        }
        List<BiConsumer<Budget, Moment>> steps = IntStream.range(0, replicas.size())
                .mapToObj(i -> replicas.get(i).read(reply.path("budgets").path(i), parts, now))
                .toList();
        local.update((budgets, time) -> {
            IntStream.range(0, steps.size()).forEach(i -> steps.get(i).accept(budgets.get(i), time));
            capped = budgets.stream().anyMatch(budget -> budget.slots() != Budget.UNCAPPED);
            paused = budgets.stream().anyMatch(budget -> budget.isStopped(time));
        });
    }

    /** A random part of the time in which every instance gets one call, so that they do not all ask for the same permit. */
    private double turn(Facts own, BudgetStore.Booking booking) {
        double call = own.limits().stream()
                .map(Facts.LimitFacts::known)
                .mapToDouble(
                        known -> booking.cost().in(known.unit()) / known.limit().perSecond())
                .max()
                .orElse(0);
        return booking.urgent()
                ? SLOT_RETRY_SECONDS
                : Math.min(
                        LONGEST_JITTER_SECONDS,
                        Math.max(SLOT_RETRY_SECONDS, call) * (1 + random.getAsDouble() * link.instances()));
    }

    @Override
    public void close() {
        closed.accept(this);
    }
}
