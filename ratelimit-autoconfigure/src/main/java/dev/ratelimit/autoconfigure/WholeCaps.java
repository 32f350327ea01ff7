package dev.ratelimit.autoconfigure;

import java.math.BigDecimal;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.source.ConfigurationProperty;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;

/** Refuses a cap that Boot would misread: an empty one as no cap, and YAML's {@code 500.000} as 500. */
final class WholeCaps extends AbstractBindHandler {

    private static final Pattern CAP =
            Pattern.compile("ratelimit\\.(limits|per-tenant|tenants).*\\.(requests|tokens|spend|concurrent)");

    /** It holds no value, since that would be printed. */
    static final class Unclear extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    WholeCaps(BindHandler parent) {
        super(parent);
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
