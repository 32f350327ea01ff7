package dev.ratelimit.internal.call;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Each provider's mode, which an operator may change at run time. Its keys are the names of providers. */
public final class Modes {

    private final Map<String, Mode> byProvider;
    private volatile Mode usual;

    public Modes(Mode usual, Map<String, Mode> byProvider) {
        this.usual = usual;
        this.byProvider = new ConcurrentHashMap<>(byProvider);
    }

    public Mode of(String provider) {
        return byProvider.getOrDefault(provider, usual);
    }

    /** With no provider, for all. */
    public void set(@Nullable String provider, Mode mode) {
        if (provider == null) {
            usual = mode;
            byProvider.clear();
        } else {
            byProvider.put(provider, mode);
        }
    }
}
