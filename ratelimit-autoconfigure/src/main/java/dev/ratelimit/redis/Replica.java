package dev.ratelimit.redis;

import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.Claim;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Part;
import dev.ratelimit.budget.Pause;
import dev.ratelimit.budget.Tally;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** One budget's side of the ledger: what to tell Redis, and how to take over its answer. See docs/redis.md. */
final class Replica {

    /** Others may book budget this far ahead, which the reserve covers, so an interactive call is not behind them. */
    private static final double HORIZON_SECONDS = 0.25;

    final Budget budget;
    int ledgers;
    /** Slots taken on all instances. */
    int leases;
    /** Names one life of the stored counters. A flush, an expiry or our own absence ends it. */
    private String epoch = "";
    /** The id of the stored version of each part, as last seen. */
    private final Map<String, String> known = new HashMap<>();

    private final Link link;
    private long versions;
    private boolean reset;

    Replica(Budget budget, Link link) {
        this.budget = budget;
        this.link = link;
    }

    /** Our counters are about to run on without the store's. */
    void detach() {
        epoch = "";
        leases = 0;
        budget.parties(Math.max(2, link.instances()));
    }

    void reset() {
        reset = true;
    }

    boolean isUrgentNews() {
        return budget.pause().unpublished() || reset;
    }

    /** With a claim, also the bounds within which the store may grant it. */
    void write(ObjectNode request, @Nullable Claim claim, double now) {
        budget.parties(1);
        request.put("epoch", epoch).put("cap", budget.slotCap(now));
        ArrayNode book = request.putArray("book");
        Arrays.stream(budget.drainUnreported()).forEach(book::add);
        ObjectNode seen = request.putObject("known");
        ObjectNode put = request.putObject("put");
        ObjectNode lines = request.putObject("lines");
        ObjectNode drop = request.putObject("drop");
        ObjectNode owed = request.putObject("owed");
        known.forEach(drop::put);
        for (Part part : budget.parts()) {
            drop.remove(part.key());
            if (part.unpublished() && !epoch.isEmpty()) {
                part.unpublished(false);
                put.set(part.key(), stored(part));
            }
            double debt = part instanceof Limit limit && !epoch.isEmpty() ? limit.drainOwed() : 0;
            if (debt > 0) {
                owed.put(part.key(), debt);
            }
            seen.put(part.key(), known.getOrDefault(part.key(), ""));
            if (claim != null && part instanceof Limit limit) {
                ObjectNode line = lines.putObject(part.key()).put("floor", limit.floor(now));
                if (!claim.urgent()
                        && !claim.probe()
                        && claim.cost()[limit.unit().ordinal()] > 0) {
                    line.put("ceiling", limit.ceiling(claim.cost()[limit.unit().ordinal()], now + HORIZON_SECONDS));
                }
            }
        }
        request.put("reset", reset);
        reset = false;
    }

    private ObjectNode stored(Part part) {
        String id = link.instance + ":" + ++versions;
        known.put(part.key(), id);
        ObjectNode stored = Link.JSON.createObjectNode().put("id", id).put("at", millis(part.version()));
        StringJoiner state = new StringJoiner(" ");
        part.exchange(new Part.Fields() {
            @Override
            public double number(String name, double value) {
                if (Double.isFinite(value)) {
                    state.add(name + "=" + value);
                }
                return value;
            }

            @Override
            public double time(String name, double value) {
                number(name, value + link.offset());
                return value;
            }
        });
        if (part instanceof Limit limit) {
            stored.put("unit", limit.unit().ordinal())
                    .put("settles", limit.settles())
                    .put("used", limit.used() - budget.total(limit.unit().ordinal()));
        }
        if (part instanceof Pause pause) {
            stored.put("ends", millis(pause.until()))
                    .put("set", millis(pause.setAt()))
                    .put("lifted", millis(pause.liftedAt()));
        }
        return stored.put("state", state.toString());
    }

    private long millis(double time) {
        return Double.isFinite(time) ? Math.round((time + link.offset()) * 1000) : 0;
    }

    /** {@code asked} is what {@link #write} made for this answer. */
    void read(JsonNode answer, JsonNode asked) {
        boolean fresh = !answer.path("epoch").asString().equals(epoch);
        epoch = answer.path("epoch").asString();
        leases = answer.path("leases").asInt();
        double[] totals = new double[Tally.SIZE];
        Arrays.setAll(totals, i -> answer.path("totals").path(i).asDouble(0));
        budget.totals(totals, fresh);
        JsonNode parts = answer.path("parts");
        if (fresh) {
            known.clear();
            for (Part part : budget.parts()) {
                part.unpublished(part instanceof Limit || Double.isFinite(part.version()));
                if (part instanceof Limit limit) {
                    limit.used(
                            parts.path(part.key())
                                    .path("used")
                                    .asDouble(budget.total(limit.unit().ordinal())),
                            true);
                }
            }
        }
        // What the store had when we asked, and has no longer, was dropped there.
        for (String key : List.copyOf(known.keySet())) {
            if (!parts.has(key)
                    && (asked.path("drop").has(key)
                            || asked.path("known").path(key).asString("").equals(known.get(key)))) {
                known.remove(key);
                budget.forget(key);
            }
        }
        parts.properties().forEach(stored -> adopt(stored.getKey(), stored.getValue()));
    }

    private void adopt(String key, JsonNode stored) {
        Part part = stored.has("state")
                ? budget.part(key)
                : budget.parts().stream()
                        .filter(own -> own.key().equals(key))
                        .findFirst()
                        .orElse(null);
        if (part == null) {
            return;
        }
        if (part instanceof Limit limit) {
            limit.used(stored.path("used").asDouble(limit.used()), false);
        }
        if (stored.has("state") && (part instanceof Pause || stored.path("at").asLong() >= millis(part.version()))) {
            known.put(key, stored.path("id").asString());
            part.unpublished(false);
            part.exchange(reader(stored.path("state").asString()));
        }
        budget.discardIfBroken(part);
    }

    /** A name that is missing keeps its value, and one that is unknown is passed over. */
    private Part.Fields reader(String state) {
        Map<String, Double> values = new HashMap<>();
        for (String pair : state.split(" ", -1)) {
            int equals = pair.indexOf('=');
            if (equals > 0) {
                values.put(pair.substring(0, equals), Double.valueOf(pair.substring(equals + 1)));
            }
        }
        return new Part.Fields() {
            @Override
            public double number(String name, double value) {
                return values.getOrDefault(name, value);
            }

            @Override
            public double time(String name, double value) {
                Double stored = values.get(name);
                return stored == null ? value : stored - link.offset();
            }
        };
    }
}
