package dev.ratelimit.internal.redis;

import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Bucket;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.FixedWindow;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Level;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.SlidingWindow;
import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.ToDoubleFunction;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** The parts of a stored document, format version 1, to and from facts. docs/redis.md describes them. */
final class Parts {

    static final String PAUSE = "pause";
    static final String SLOTS = "slots";
    static final String RAMP = "ramp";

    /** The stored reason of an operator's pause, after those of a hold. */
    private static final int OPERATOR = 5;

    private static final Pattern PAIR = Pattern.compile("(\\w+)=(-?[\\d.]+(?:[Ee][+-]?\\d+)?)");
    private static final Pattern LIMIT_KEY = Pattern.compile("header:[0-3]:.*|(found|learned):[0-3]|configured:.*");

    /** Of refill that a batch leaves of a bucket that only the store has told us of. */
    private static final double MARGIN_SECONDS = 0.3;

    /** Redis's time minus ours. */
    private final double offset;

    Parts(double offset) {
        this.offset = offset;
    }

    ObjectNode write(Facts.LimitFacts facts, Moment now) {
        KnownLimit known = facts.known();
        Limit limit = known.limit();
        boolean bucket = limit instanceof Bucket;
        Moment at = bucket ? now : facts.resetsAt().orEarlier(now.plus(known.windowSeconds()));
        return part(
                        known.knownAt(),
                        Map.of(
                                "capacity",
                                limit.capacity(),
                                "window",
                                known.windowSeconds(),
                                "rate",
                                limit.perSecond(),
                                "fixed",
                                bucket ? 0.0 : 1.0,
                                "sliding",
                                limit.dependsOnWhenItWasSpent() ? 1.0 : 0.0,
                                "at",
                                time(at)))
                .put("unit", known.unit().ordinal())
                .put("settles", known.settles())
                .put("level", facts.left());
    }

    ObjectNode write(Budget.Slots slots) {
        return part(slots.knownAt(), Map.of("learned", slots.cap() == Budget.UNCAPPED ? 0.0 : slots.cap()));
    }

    ObjectNode write(Budget.Pause pause) {
        Hold hold = pause.hold();
        Moment at = pause.changedAt();
        boolean paused = pause.byOperatorUntil().isAfter(at);
        Moment end = paused
                ? pause.byOperatorUntil()
                : hold == null ? at : hold.isDated() ? hold.until() : hold.isBlock() ? hold.lapsesAt() : hold.probeAt();
        // Others are told of a block only once a probe has confirmed it.
        Hold.Why why =
                hold == null || ((hold.why() == Hold.Why.BILLING || hold.why() == Hold.Why.QUOTA) && !hold.isBlock())
                        ? Hold.Why.BACKOFF
                        : hold.why();
        boolean lifts = hold == null || paused;
        boolean stops = hold != null || paused;
        return part(
                        at,
                        Map.of(
                                "until",
                                time(end),
                                "why",
                                (double) (paused ? OPERATOR : why.ordinal()),
                                "dated",
                                hold != null && hold.isDated() && !paused ? 1.0 : 0.0,
                                "setAt",
                                stops ? time(at) : 0,
                                "probedAt",
                                time(at),
                                "liftedAt",
                                lifts ? time(at) : 0))
                .put("ends", millis(end))
                .put("set", stops ? millis(at) : 0)
                .put("lifted", lifts ? millis(at) : 0);
    }

    private ObjectNode part(Moment version, Map<String, Double> state) {
        StringJoiner text = new StringJoiner(" ").add("version=" + Math.max(0, time(version)));
        state.forEach((name, value) -> text.add(name + "=" + value));
        return Link.JSON.createObjectNode().put("at", millis(version)).put("state", text.toString());
    }

    /** Null for a part that is no limit of a kind that we know. */
    @Nullable
    KnownLimit limit(String key, JsonNode part, double left, Moment now) {
        int unit = part.path("unit").asInt(-1);
        if (!LIMIT_KEY.matcher(key).matches() || unit < 0 || unit >= Unit.values().length) {
            return null;
        }
        ToDoubleFunction<String> state = state(part);
        double capacity = state.applyAsDouble("capacity");
        double rate = state.applyAsDouble("rate");
        double window = state.applyAsDouble("window");
        Limit limit = state.applyAsDouble("sliding") == 1
                ? new SlidingWindow(capacity, window)
                : state.applyAsDouble("fixed") == 1
                        ? new FixedWindow(capacity, window, capacity, moment(state.applyAsDouble("at")))
                        : new Bucket(capacity, rate, new Level(capacity, now));
        limit.take(capacity - left, now);
        KnownLimit.Source source = key.startsWith("header")
                ? KnownLimit.Source.HEADER
                : key.startsWith("configured") ? KnownLimit.Source.CONFIGURED : KnownLimit.Source.LEARNED;
        return new KnownLimit(
                key,
                Unit.values()[unit],
                source,
                limit,
                window,
                limit instanceof Bucket ? Math.min(capacity / 4, MARGIN_SECONDS * rate) : 0,
                0,
                version(part),
                source != KnownLimit.Source.LEARNED,
                part.path("settles").asBoolean(false));
    }

    Budget.Slots slots(JsonNode part) {
        double learned = state(part).applyAsDouble("learned");
        return new Budget.Slots(learned >= 1 ? (int) learned : Budget.UNCAPPED, version(part));
    }

    /** What stops calls, as another instance has stored it. */
    Budget.Pause pause(JsonNode part, Moment now) {
        Moment end = moment(part.path("ends").asDouble(0) / 1000);
        Moment setAt = moment(part.path("set").asDouble(0) / 1000);
        ToDoubleFunction<String> state = state(part);
        int why = Math.clamp((long) state.applyAsDouble("why"), 0, OPERATOR);
        Hold hold = why == OPERATOR || !end.isAfter(now)
                ? null
                : new Hold(Hold.Why.values()[why], setAt, setAt, state.applyAsDouble("dated") == 1 ? end : setAt, 1, 1);
        return new Budget.Pause(
                hold, why == OPERATOR ? end : Moment.LONG_AGO, version(part).orEarlier(now));
    }

    double pace(JsonNode part) {
        return state(part).applyAsDouble("rate");
    }

    Moment version(JsonNode part) {
        return moment(part.path("at").asDouble(0) / 1000);
    }

    /** A name that is missing is 0, and one that is unknown is passed over. */
    private static ToDoubleFunction<String> state(JsonNode part) {
        Map<String, Double> values = new HashMap<>();
        PAIR.matcher(part.path("state").asString(""))
                .results()
                .forEach(pair -> values.put(pair.group(1), Double.valueOf(pair.group(2))));
        return name -> values.getOrDefault(name, 0.0);
    }

    private double time(Moment moment) {
        return moment.seconds() + offset;
    }

    private Moment moment(double time) {
        return new Moment(time - offset);
    }

    private long millis(Moment moment) {
        return Math.max(0, Math.round(time(moment) * 1000));
    }
}
