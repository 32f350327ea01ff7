package dev.ratelimit.internal.budget;

/**
 * A request's size in tokens before any correction; an output cap of 0 means none.
 *
 * @param requests what it counts as, where the provider counts each of its items
 */
public record Demand(double input, double outputCap, int requests) {

    public static final Demand NONE = new Demand(0, 0);

    public Demand(double input, double outputCap) {
        this(input, outputCap, 1);
    }

    public Demand withInput(double tokens) {
        return new Demand(tokens, outputCap, requests);
    }
}
