package dev.ratelimit.budget;

/** Turns a request's size into its cost, scaled by what the provider really charged lately. */
public final class Charges {

    private static final double MEMORY = 0.95;
    private static final double FIRST_OUTPUT_GUESS = 256;
    private static final double ASSUMED_CAP = 4096;

    private final ChargingRule rule;
    private boolean capCharged;
    private boolean capDisproved;
    private double estimatedSum;
    private double chargedSum;
    private double outputSum;
    private double samples;
    private double relativeError = 0.1;

    Charges(ChargingRule rule) {
        this.rule = rule;
        this.capCharged = rule.output() == ChargingRule.Output.CAP;
    }

    /** The cost of one call, in the layout of {@link Tally}. */
    public double[] cost(Demand demand) {
        double[] cost = new double[Tally.SIZE];
        cost[Tally.REQUESTS] = 1;
        if (demand.input() == 0 && demand.outputCap() == 0) {
            return cost;
        }
        double usual = samples == 0 ? FIRST_OUTPUT_GUESS : outputSum / samples;
        double cap = demand.outputCap();
        cost[Tally.INPUT] = demand.input() * ratio();
        cost[Tally.OUTPUT] = cap > 0 ? Math.min(cap, usual) : usual;
        cost[Tally.OUTPUT_CAP] = cap;
        cost[Tally.TOKENS] = cost[Tally.INPUT]
                + (reserves() ? (cap > 0 ? cap : Math.max(ASSUMED_CAP, usual)) : outputCharge(cap, cost[Tally.OUTPUT]));
        return cost;
    }

    /** Learns from a call's usage and returns what it really cost in tokens. */
    double learn(Demand demand, Usage usage) {
        double input = (double) usage.input() + (rule.cachedIsFree() ? 0 : usage.cached());
        if (demand.input() > 0) {
            // Bounded, so that one absurd usage figure cannot stall the scope.
            input = Math.min(input, 16 * demand.input() + 100_000);
            double expected = Math.max(1, demand.input() * ratio());
            if (estimatedSum > 0) {
                relativeError += (1 - MEMORY) * (Math.min(1, Math.abs(input - expected) / expected) - relativeError);
            }
            estimatedSum = estimatedSum * MEMORY + demand.input();
            chargedSum = chargedSum * MEMORY + input;
        }
        double output = Math.min((double) usage.output(), demand.outputCap() > 0 ? 8 * demand.outputCap() : 128_000);
        outputSum = outputSum * MEMORY + output;
        samples = samples * MEMORY + 1;
        return input + outputCharge(demand.outputCap(), output);
    }

    private double outputCharge(double cap, double output) {
        return switch (rule.output()) {
            case NONE, CAP -> capCharged ? cap : 0;
            case GENERATED, RESERVED -> output * rule.outputFactor();
        };
    }

    private double ratio() {
        return estimatedSum == 0 ? 1 : Math.max(0.01, chargedSum / estimatedSum);
    }

    /**
     * Takes evidence on whether the output cap is charged; true if that changes the rule. A neighbour can mimic a
     * charge but not its absence, so "not charged" stands against all that is less than {@code certain}.
     */
    boolean capCharged(boolean charged, boolean certain) {
        boolean open = rule.output() == ChargingRule.Output.NONE || rule.output() == ChargingRule.Output.CAP;
        boolean changed = open && charged != capCharged && (certain || !capDisproved);
        capCharged = changed ? charged : capCharged;
        capDisproved = certain ? !charged : capDisproved;
        return changed;
    }

    boolean reserves() {
        return rule.output() == ChargingRule.Output.RESERVED;
    }

    double relativeError() {
        return relativeError;
    }
}
