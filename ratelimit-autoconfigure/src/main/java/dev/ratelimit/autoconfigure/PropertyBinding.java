package dev.ratelimit.autoconfigure;

import java.lang.reflect.RecordComponent;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.properties.bind.BindException;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.UnboundConfigurationPropertiesException;
import org.springframework.boot.context.properties.bind.handler.NoUnboundElementsBindHandler;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.MapConfigurationPropertySource;
import org.springframework.boot.context.properties.source.UnboundElementsSourceFilter;
import org.springframework.core.env.Environment;

/**
 * Reads {@code ratelimit.*}. Boot's own binding would print the value of a property that it cannot bind, which may be a
 * key, and would take the application's own properties under this prefix for mistakes.
 */
final class PropertyBinding {

    private static final Logger LOG = LoggerFactory.getLogger("dev.ratelimit");
    private static final String PREFIX = "ratelimit";

    /** A name this many letters away from one of ours is a slip. */
    private static final int SLIP = 2;

    private static final String HIDDEN = "***";

    /** A list's index, or words. A key has digits, or is longer than any of our names. */
    private static final Pattern PLAIN = Pattern.compile("\\d{1,4}|[a-z-]{1,24}");

    private PropertyBinding() {}

    /** Switched off, the starter reads no other property. */
    static RateLimitProperties bind(Environment environment) {
        Binder binder = Binder.get(environment);
        if (!binder.bind(PREFIX + ".enabled", Boolean.class).orElse(true)) {
            binder = new Binder(new MapConfigurationPropertySource(Map.of(PREFIX + ".enabled", false)));
        } else {
            WholeCaps.checkVariables(environment);
        }
        try {
            return bind(
                    binder,
                    new WholeCaps(
                            new NoUnboundElementsBindHandler(BindHandler.DEFAULT, new UnboundElementsSourceFilter())));
        } catch (BindException e) {
            throw invalid(e);
        }
    }

    private static RateLimitProperties bind(Binder binder, BindHandler strict) {
        try {
            return binder.bindOrCreate(PREFIX, Bindable.of(RateLimitProperties.class), strict);
        } catch (BindException e) {
            List<ConfigurationPropertyName> unknown = unknown(e);
            if (unknown.isEmpty() || unknown.stream().anyMatch(PropertyBinding::isMeantForUs)) {
                throw e;
            }
            LOG.info(
                    "These are not the rate limiter's properties, and it leaves them alone: {}",
                    unknown.stream().map(name -> PREFIX + "." + printable(name)).toList());
            return binder.bindOrCreate(
                    PREFIX, Bindable.of(RateLimitProperties.class), new WholeCaps(BindHandler.DEFAULT));
        }
    }

    /** Without the cause, whose message and report hold the value. */
    private static IllegalArgumentException invalid(BindException e) {
        List<ConfigurationPropertyName> unknown = unknown(e);
        ConfigurationPropertyName name = unknown.stream()
                .filter(PropertyBinding::isMeantForUs)
                .findFirst()
                .orElse(e.getName());
        Class<?> type = e.getTarget().getType().toClass();
        return Checks.invalid(
                printable(name),
                !unknown.isEmpty()
                        ? "there is no such property"
                                + (printable(name).endsWith(HIDDEN) ? ". Is a space missing after a colon?" : "")
                        : type.isEnum()
                                ? "it must be one of "
                                        + Arrays.toString(type.getEnumConstants())
                                                .toLowerCase(Locale.ROOT)
                                                .replace('_', '-')
                                : e.getCause() instanceof WholeCaps.Unclear
                                        ? "it must be a number, and requests, tokens and calls have no dot"
                                        : "it is not a valid " + type.getSimpleName());
    }

    /**
     * The name without our prefix, up to the first part that may hold a secret. If the space after {@code api-key:} is
     * forgotten, the key becomes a part of the name.
     */
    private static String printable(ConfigurationPropertyName name) {
        for (int i = 1; i < name.getNumberOfElements(); i++) {
            String part = name.getElement(i, ConfigurationPropertyName.Form.DASHED);
            boolean afterKey = part.matches("api-?key(?!s$).+");
            boolean providersName = i == 2
                    && name.getElement(1, ConfigurationPropertyName.Form.DASHED).equals("providers")
                    && name.getNumberOfElements() > 3;
            if (afterKey || !(providersName || PLAIN.matcher(part).matches())) {
                return (i == 1 ? "" : name.chop(i).subName(1) + ".") + (afterKey ? "api-key" : "") + HIDDEN;
            }
        }
        return name.subName(1).toString();
    }

    private static List<ConfigurationPropertyName> unknown(BindException e) {
        return e.getCause() instanceof UnboundConfigurationPropertiesException unbound
                ? unbound.getUnboundProperties().stream()
                        .map(property -> property.getName())
                        .toList()
                : List.of();
    }

    /** Whether the name stands in one of our lists, maps or caps, or is nearly one of ours. */
    private static boolean isMeantForUs(ConfigurationPropertyName name) {
        Class<?> group = RateLimitProperties.class;
        for (int i = 1; i < name.getNumberOfElements() && group.isRecord() && group != CapProperties.class; i++) {
            String element = name.getElement(i, ConfigurationPropertyName.Form.UNIFORM);
            RecordComponent nearest = Arrays.stream(group.getRecordComponents())
                    .min(Comparator.comparingInt(own -> distance(own, element)))
                    .orElseThrow();
            if (distance(nearest, element) > (element.length() > 2 * SLIP ? SLIP : 1)) {
                return false;
            }
            group = nearest.getType();
        }
        return true;
    }

    /** The fewest letters to add, drop or change. */
    private static int distance(RecordComponent own, String other) {
        int[] row = IntStream.rangeClosed(0, other.length()).toArray();
        for (char letter : own.getName().toLowerCase(Locale.ROOT).toCharArray()) {
            int diagonal = row[0]++;
            for (int j = 1; j < row.length; j++) {
                int changed = diagonal + (letter == other.charAt(j - 1) ? 0 : 1);
                diagonal = row[j];
                row[j] = Math.min(changed, 1 + Math.min(row[j], row[j - 1]));
            }
        }
        return row[other.length()];
    }
}
