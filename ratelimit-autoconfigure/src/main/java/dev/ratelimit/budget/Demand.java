package dev.ratelimit.budget;

/** A request's size in tokens before any correction; an output cap of 0 means none. */
public record Demand(double input, double outputCap) {

    public static final Demand NONE = new Demand(0, 0);
}
