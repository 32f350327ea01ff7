package dev.ratelimit.internal.provider;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.provider.ProviderType;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Turns a response's limit headers into readings. */
public final class LimitReader {

    private static final int MOST_DIMENSIONS = 16;
    private static final int LONGEST_FIELD = 4096;
    private static final List<Double> USUAL_WINDOWS = List.of(1.0, 10.0, 60.0, 3600.0, 86_400.0);

    private static final Set<String> ROUTERS = Set.of("requests", "tokens", "requests-gateway", "tokens-gateway");

    private final ProviderType type;
    private final HeaderNames names;

    public LimitReader(ProviderType type) {
        this.type = type;
        this.names = new HeaderNames(type);
    }

    ProviderType type() {
        return type;
    }

    private static final class Texts {
        HeaderNames.Dimension dimension;
        final boolean relayed;

        @Nullable
        String limit;

        @Nullable
        String remaining;

        @Nullable
        String reset;

        @Nullable
        String period;

        Texts(HeaderNames.Meaning meaning) {
            this.dimension = meaning.dimension();
            this.relayed = meaning.relayed();
        }
    }

    private final class Collected implements BiConsumer<String, String> {
        final List<Texts> dimensions = new ArrayList<>(4);
        String state = "";
        String policy = "";

        @Override
        public void accept(String name, String value) {
            HeaderNames.Meaning meaning = names.meaning(name);
            switch (meaning.field()) {
                case LIMIT -> texts(meaning).limit = value;
                case REMAINING -> texts(meaning).remaining = value;
                case RESET -> texts(meaning).reset = value;
                case PERIOD -> texts(meaning).period = value;
                case IETF_STATE -> state = joined(state, value);
                case IETF_POLICY -> policy = joined(policy, value);
                case OTHER -> {}
            }
        }

        /** A gateway repeats a part of what it relays under the plain names. With another limit, those are its own. */
        void dropRepeats() {
            for (Texts relayed : List.copyOf(dimensions)) {
                if (relayed.relayed) {
                    dimensions.removeIf(plain -> !plain.relayed
                            && plain.dimension.unit() == relayed.dimension.unit()
                            && relayed.limit != null
                            && relayed.limit.equals(plain.limit));
                    dimensions.stream()
                            .filter(plain ->
                                    !plain.relayed && plain.dimension.name().equals(relayed.dimension.name()))
                            .forEach(plain ->
                                    plain.dimension = plain.dimension.named(plain.dimension.name() + "-gateway"));
                }
            }
        }

        private Texts texts(HeaderNames.Meaning meaning) {
            for (Texts texts : dimensions) {
                if (texts.relayed == meaning.relayed()
                        && texts.dimension.name().equals(meaning.dimension().name())) {
                    return texts;
                }
            }
            Texts texts = new Texts(meaning);
            if (dimensions.size() < MOST_DIMENSIONS) {
                dimensions.add(texts);
            }
            return texts;
        }
    }

    private static String joined(String list, String value) {
        return list.isEmpty() ? value : list.length() > LONGEST_FIELD ? list : list + "," + value;
    }

    /** The limits of a {@code fast} mode bind only the calls that ask for it. */
    List<Reading> read(ResponseHead head, boolean fast) {
        if (head.isCached()) {
            return List.of();
        }
        Collected collected = new Collected();
        head.headers().forEach(collected);
        collected.dropRepeats();
        List<Reading> readings =
                collected.state.isEmpty() ? new ArrayList<>(4) : IetfFields.read(collected.state, collected.policy);
        boolean standard = !readings.isEmpty();
        for (Texts texts : collected.dimensions) {
            // A server that sends both the standard fields and the legacy ones reports one limit twice.
            Reading reading = standard && texts.dimension.bare() ? null : reading(texts, collected.policy, head);
            if (reading != null && (fast || !reading.name().startsWith("fast-"))) {
                readings.add(reading);
            }
        }
        return readings;
    }

    private @Nullable Reading reading(Texts texts, String policy, ResponseHead head) {
        HeaderNames.Dimension dimension = texts.dimension;
        Double limit =
                count(texts.limit != null && dimension.bare() ? texts.limit.split("[,;]", 2)[0] : texts.limit);
        // Beside a real limit, a negative count is an overdraft.
        boolean overdrawn = limit != null
                && texts.remaining != null
                && texts.remaining.startsWith("-")
                && count(texts.remaining.substring(1)) != null;
        Double remaining = overdrawn ? (Double) 0.0 : count(texts.remaining);
        if (limit == null ? remaining == null || texts.limit != null : limit < 1) {
            return null;
        }
        Double reset = texts.reset == null ? null : Values.reset(texts.reset, dimension.format(), head::date);
        Double window = dimension.window() != null ? dimension.window() : Values.hint(Values.number(texts.period));
        Reading.Refill refill = dimension.refill();
        boolean perSecond = type.windows().equals(List.of(1.0));
        if (refill == null && dimension.bare() && !perSecond) {
            window = texts.limit == null || (policy.isEmpty() && texts.limit.indexOf(';') < 0)
                    ? null
                    : IetfFields.windowOf(limit, texts.limit + "," + policy);
            refill = Reading.Refill.FIXED;
        } else if (refill == null && reset != null && dimension.window() != null) {
            refill = Reading.Refill.FIXED;
        } else if (refill == null && reset != null) {
            return fitted(texts, window, limit, remaining, reset);
        } else if (refill == null) {
            window = window != null
                    ? window
                    : type.windows().isEmpty() ? (Double) 60.0 : type.windows().get(0);
            // LiteLLM's router counts by the clock minute, whatever type it was given.
            boolean router = !texts.relayed
                    && ROUTERS.contains(dimension.name())
                    && head.headers().first("x-litellm-call-id") != null;
            boolean onTheMinute = (router || type.undated() == ProviderType.Undated.CLOCK_MINUTE) && window == 60;
            reset = onTheMinute ? head.toClockMinute() : null;
            refill = onTheMinute
                    ? (router || dimension.unit() == Unit.REQUESTS ? Reading.Refill.FIXED : Reading.Refill.WEIGHTED)
                    : type.undated() == ProviderType.Undated.CONTINUOUS
                            ? Reading.Refill.CONTINUOUS
                            : Reading.Refill.SLIDING;
        }
        return new Reading(
                dimension.name(),
                dimension.unit(),
                refill,
                window,
                limit,
                remaining,
                reset,
                dimension.rounding(),
                dimension.refill() == null && dimension.bare() && !perSecond);
    }

    /** For a continuous bucket the reset is the time until full, which gives away the window. */
    private Reading fitted(
            Texts texts,
            @Nullable Double statedWindow,
            @Nullable Double limit,
            @Nullable Double remaining,
            double reset) {
        List<Double> candidates = statedWindow != null
                ? List.of(statedWindow)
                : type.windows().isEmpty() ? USUAL_WINDOWS : type.windows();
        Double window = candidates.size() == 1 ? candidates.get(0) : (Double) 60.0;
        Reading.Refill refill = Reading.Refill.CONTINUOUS;
        double seconds = reset;
        if (limit != null
                && remaining != null
                && remaining < limit
                && reset > 0
                && !explains(window, limit, remaining, reset, texts.reset)) {
            double implied = reset * limit / (limit - remaining);
            // Azure sends a bare number that is seconds on some deployments and milliseconds on others.
            if (Values.number(texts.reset) != null
                    && reset < 1e6
                    && misfit(implied / 1000, window) < Math.min(misfit(implied, window), 2)) {
                seconds = reset / 1000;
                implied /= 1000;
            }
            for (Double candidate : candidates) {
                window = misfit(implied, candidate) < misfit(implied, window) ? candidate : window;
            }
            // The count is rounded down, so up to one less may really be in use.
            double most = implied * (limit - remaining) / Math.max(0.5, limit - remaining - 1);
            boolean fits = seconds < 1 || (implied < window * 1.1 && most > window * 0.9) || remaining == 0;
            if (!fits && type.windows().isEmpty() && statedWindow == null) {
                return new Reading(
                        texts.dimension.name(),
                        texts.dimension.unit(),
                        Reading.Refill.FIXED,
                        null,
                        limit,
                        remaining,
                        seconds,
                        0,
                        true);
            }
        }
        return new Reading(
                texts.dimension.name(),
                texts.dimension.unit(),
                refill,
                window,
                limit,
                remaining,
                seconds,
                0,
                type.windows().isEmpty());
    }

    /** Whether a window fits within the rounding of both numbers, which is large when little is in use. */
    private static boolean explains(
            double window, double limit, double remaining, double reset, @Nullable String text) {
        double grain = text != null && (text.contains(".") || text.contains("ms")) ? 0.001 : 1;
        return Math.abs(reset - (limit - remaining) * window / limit) <= grain + window / limit;
    }

    private static double misfit(double implied, double window) {
        return Math.max(implied / window, window / implied);
    }

    private static @Nullable Double count(@Nullable String text) {
        Double number = Values.number(text);
        return number == null ? null : Math.floor(number);
    }
}
