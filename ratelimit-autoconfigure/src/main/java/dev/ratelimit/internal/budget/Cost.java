package dev.ratelimit.internal.budget;

import dev.ratelimit.budget.Unit;

/** What calls count against limits, in each {@link Unit}. */
public record Cost(double requests, double tokens, double input, double output) {

    public static final Cost NONE = new Cost(0, 0, 0, 0);

    public static Cost only(Unit unit, double amount) {
        return switch (unit) {
            case REQUESTS -> new Cost(amount, 0, 0, 0);
            case TOKENS -> new Cost(0, amount, 0, 0);
            case INPUT_TOKENS -> new Cost(0, 0, amount, 0);
            case OUTPUT_TOKENS -> new Cost(0, 0, 0, amount);
        };
    }

    public double in(Unit unit) {
        return switch (unit) {
            case REQUESTS -> requests;
            case TOKENS -> tokens;
            case INPUT_TOKENS -> input;
            case OUTPUT_TOKENS -> output;
        };
    }

    public Cost plus(Cost other) {
        return new Cost(requests + other.requests, tokens + other.tokens, input + other.input, output + other.output);
    }

    public Cost minus(Cost other) {
        return plus(other.times(-1));
    }

    public Cost times(double factor) {
        return new Cost(requests * factor, tokens * factor, input * factor, output * factor);
    }
}
