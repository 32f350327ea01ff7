package dev.ratelimit.autoconfigure;

import java.math.BigDecimal;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.source.ConfigurationProperty;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;

/** Refuses a cap that Boot would misread: an empty one as no cap, and YAML's {@code 500.000} as 500. */
final class WholeCaps extends AbstractBindHandler {

    private static final Pattern CAP =
            Pattern.compile("ratelimit\\.(limits|per-tenant|tenants).*\\.(requests|tokens|spend|concurrent)");

    private static final Pattern VARIABLE = Pattern.compile(
            "ratelimit(pertenant|(tenants\\d+)?limits)(also\\d+)?(requests|tokens|spend|period|burst|concurrent)|ratelimittenants\\d+name");

    /** It holds no value, since that would be printed. */
    static final class Unclear extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    WholeCaps(BindHandler parent) {
        super(parent);
    }

    /** Boot passes over an unknown name in the environment or a system property, so these are looked at by their letters alone. */
    static void checkVariables(Environment environment) {
        if (environment instanceof ConfigurableEnvironment sources) {
            Stream.<Object>concat(
                            sources.getSystemEnvironment().keySet().stream(),
                            sources.getSystemProperties().keySet().stream())
                    .map(String::valueOf)
                    .forEach(WholeCaps::checkVariable);
        }
    }

    private static void checkVariable(String name) {
        String letters = name.toLowerCase(Locale.ROOT).replaceAll("[^a-z\\d]", "");
        if (letters.matches("ratelimit(pertenant|limits|tenants).+")
                && !VARIABLE.matcher(letters).matches()) {
            throw new IllegalArgumentException("Invalid property '" + name + "': there is no such cap");
        }
    }

    @Override
    public void onFinish(
            ConfigurationPropertyName name, Bindable<?> target, BindContext context, @Nullable Object result)
            throws Exception {
        ConfigurationProperty given = context.getConfigurationProperty();
        if (given != null
                && given.getName().equals(name)
                && CAP.matcher(name.toString()).matches()
                && (result == null || (given.getValue() instanceof Double && !(result instanceof BigDecimal)))) {
            throw new Unclear();
        }
        super.onFinish(name, target, context, result);
    }
}
