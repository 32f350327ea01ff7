package dev.ratelimit;

import java.io.Serializable;

/**
 * What one budget belongs to.
 *
 * @param provider the provider's name in the configuration, or its type for a public host
 * @param account the configured name, a cloud project or resource, or a digest of the credential
 * @param model the model or pool of models, or {@link #NONE}
 */
public record Scope(String provider, String account, String model) implements Serializable {

    /** Stands for an account that cannot be seen, or for a call that names no model. */
    public static final String NONE = "-";

    @Override
    public String toString() {
        return provider + "/" + account + "/" + model;
    }
}
