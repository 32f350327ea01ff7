package dev.ratelimit.internal.redis;

import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.IntToDoubleFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** One budget's side of a ledger: what Redis has not heard yet, and what to take over from its answer. */
final class Replica {

    /** The places of the stored totals after the four units. */
    private static final int REFUSED_REQUESTS = 5;

    private static final int REFUSED_TOKENS = 6;

    private final Supplier<String> ids;

    /** Names one life of the stored document. A flush, an expiry or a failover may end it. */
    private String epoch = "";

    private JsonNode totals = Link.JSON.createArrayNode();

    /** For each stored part that we hold too, the version of ours that Redis has seen. */
    private final Map<String, Moment> shared = new HashMap<>();

    private final Set<String> seen = new HashSet<>();
    private String pauseId = "";

    Replica(Supplier<String> ids) {
        this.ids = ids;
    }

    /** {@code counts} tells that we alone, of this instance's ledgers, add to this budget. */
    void write(ObjectNode request, Facts facts, Cost refused, Parts parts, boolean counts) {
        request.put("epoch", counts ? epoch : "")
                .put("slots", facts.slots())
                .put("configuredSlots", facts.configuredSlots())
                .set("totals", totals);
        amounts(request.putArray("owed"), facts.owed().spent())
                .add(0)
                .add(refused.requests())
                .add(refused.tokens())
                .add(facts.owed().settledTokens());
        ObjectNode put = request.putObject("put");
        ObjectNode keep = request.putObject("keep");
        Set<String> gone = new HashSet<>(shared.keySet());
        gone.removeAll(List.of(Parts.PAUSE, Parts.SLOTS));
        for (Facts.LimitFacts limit : facts.limits()) {
            KnownLimit known = limit.known();
            gone.remove(known.key());
            // One reading that nothing bears out stays with the instance that got it.
            if (known.firm() || known.source() == KnownLimit.Source.LEARNED) {
                offer(put, known.key(), known.knownAt(), () -> parts.write(limit, facts.at()));
                // Only a log of sends tells what is left of a sliding window, so each instance minds that itself.
                if (!known.limit().dependsOnWhenItWasSpent()) {
                    keep.put(known.key(), limit.keep());
                }
            }
        }
        if (facts.pause().changedAt().isAfter(Moment.LONG_AGO)) {
            offer(put, Parts.PAUSE, facts.pause().changedAt(), () -> parts.write(facts.pause()));
            pauseId = put.path(Parts.PAUSE).path("id").asString(pauseId);
        }
        if (facts.learnedSlots().knownAt().isAfter(Moment.LONG_AGO)) {
            offer(put, Parts.SLOTS, facts.learnedSlots().knownAt(), () -> parts.write(facts.learnedSlots()));
        }
        gone.forEach(request.putArray("drop")::add);
        shared.keySet().removeAll(gone);
        ObjectNode known = request.putObject("seen").put(Parts.RAMP, true);
        seen.forEach(key -> known.put(key, true));
    }

    static ArrayNode amounts(ArrayNode array, Cost cost) {
        Arrays.stream(Unit.values()).forEach(unit -> array.add(cost.in(unit)));
        return array;
    }

    private void offer(ObjectNode put, String key, Moment version, Supplier<ObjectNode> part) {
        if (!version.equals(shared.put(key, version))) {
            put.set(key, part.get().put("id", ids.get()));
        }
    }

    /** What was accepted of all instances' calls since the answer before; null if that is not known. */
    @Nullable
    Cost acceptedSince(JsonNode answer) {
        IntToDoubleFunction growth = place -> answer.path("totals").path(place).asDouble(0)
                - totals.path(place).asDouble(0);
        return !epoch.equals(answer.path("epoch").asString())
                ? null
                : new Cost(
                        growth.applyAsDouble(0) - growth.applyAsDouble(REFUSED_REQUESTS),
                        growth.applyAsDouble(1) - growth.applyAsDouble(REFUSED_TOKENS),
                        growth.applyAsDouble(2),
                        growth.applyAsDouble(3));
    }

    /** Reads an answer, and returns the step that puts it into the budget under the lock. */
    BiConsumer<Budget, Moment> read(JsonNode answer, Parts parts, Moment now) {
        JsonNode stored = answer.path("parts");
        boolean sameLife = epoch.equals(answer.path("epoch").asString());
        epoch = answer.path("epoch").asString();
        totals = answer.path("totals");
        Set<String> missing =
                shared.keySet().stream().filter(key -> !stored.has(key)).collect(Collectors.toSet());
        shared.keySet().removeAll(missing);
        seen.clear();
        seen.addAll(stored.propertyNames());
        List<KnownLimit> limits = stored.propertyStream()
                .map(part -> parts.limit(
                        part.getKey(),
                        part.getValue(),
                        answer.path("levels").path(part.getKey()).asDouble(0),
                        now))
                .filter(Objects::nonNull)
                .toList();
        JsonNode pause = stored.path(Parts.PAUSE);
        String id = pause.path("id").asString(pauseId);
        Budget.Pause theirs = id.equals(pauseId) ? null : parts.pause(pause, now);
        pauseId = id;
        Budget.Slots slots = stored.has(Parts.SLOTS) ? parts.slots(stored.path(Parts.SLOTS)) : null;
        return (budget, time) -> {
            // Another instance has found these to be gone. After a flush they are only missing, and are offered again.
            budget.remove(known ->
                    sameLife && missing.contains(known.key()) && known.source() != KnownLimit.Source.CONFIGURED);
            limits.forEach(limit -> adopt(budget, limit, time));
            if (theirs != null && isShared(Parts.PAUSE, budget.pause().changedAt())) {
                budget.pause(theirs);
                shared.put(Parts.PAUSE, theirs.changedAt());
            }
            if (slots != null && isShared(Parts.SLOTS, budget.learnedSlots().knownAt())) {
                budget.learnedSlots(slots);
                shared.put(Parts.SLOTS, slots.knownAt());
            }
        };
    }

    private void adopt(Budget budget, KnownLimit stored, Moment now) {
        KnownLimit own = budget.limit(stored.key());
        if (own == null
                ? stored.source() == KnownLimit.Source.CONFIGURED || shared.containsKey(stored.key())
                : own.limit().dependsOnWhenItWasSpent()
                        || (own.source() != KnownLimit.Source.CONFIGURED && !isShared(own.key(), own.knownAt()))) {
            return;
        }
        // Our own margins stay, since they follow our own readings.
        KnownLimit adopted = own == null
                ? stored
                : new KnownLimit(
                        own.key(),
                        own.unit(),
                        own.source(),
                        stored.limit(),
                        stored.windowSeconds(),
                        own.margin(),
                        own.unseen(),
                        own.source() == KnownLimit.Source.CONFIGURED ? own.knownAt() : stored.knownAt(),
                        stored.firm(),
                        own.settles());
        budget.put(adopted, now);
        shared.put(adopted.key(), adopted.knownAt());
    }

    /** Whether the answer already reflects this version of ours, so that it holds that or something newer. */
    private boolean isShared(String key, Moment version) {
        return version.equals(shared.getOrDefault(key, Moment.LONG_AGO));
    }

    /** An exchange has failed, so nothing is known of what Redis holds. */
    void forget() {
        epoch = "";
        shared.clear();
    }
}
