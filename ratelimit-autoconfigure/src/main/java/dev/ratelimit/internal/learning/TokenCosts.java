package dev.ratelimit.internal.learning;

import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Usage;

/**
 * Turns a request's size into its cost, by what the provider has charged lately.
 *
 * <p>A charge is a fixed overhead plus a ratio of the size. The ratio is a least-squares fit, in which a prompt weighs
 * by its size squared: a tiny one is nearly all overhead and says next to nothing about it. What the ratio leaves
 * unexplained of small prompts is the overhead.
 *
 * @param products the fading sum of size times charge
 * @param squares the fading sum of size squared
 */
public record TokenCosts(
        ChargingRule rule,
        boolean capCharged,
        double products,
        double squares,
        double overhead,
        double outputs,
        double answers) {

    /** Each answer fades those before it by this much. */
    private static final double MEMORY = 0.95;

    /** The belief that four bytes are a token weighs as much as one prompt of this size. */
    private static final double SMALL_PROMPT = 100;

    private static final double FIRST_OUTPUT_GUESS = 256;

    /** What providers that reserve output assume of a request that sets no cap. */
    private static final double ASSUMED_CAP = 4096;

    public static TokenCosts of(ChargingRule rule) {
        return new TokenCosts(rule, rule.output() == ChargingRule.Output.CAP, 0, 0, 0, 0, 0);
    }

    public Cost estimate(Demand demand) {
        if (demand.equals(Demand.NONE)) {
            return Cost.only(Unit.REQUESTS, 1);
        }
        double usual = answers == 0 ? FIRST_OUTPUT_GUESS : outputs / answers;
        double cap = demand.outputCap();
        double input = input(demand);
        double output = cap > 0 ? Math.min(cap, usual) : usual;
        double extra = reserves() ? (cap > 0 ? cap : Math.max(ASSUMED_CAP, usual)) : outputCharge(cap, output);
        // Whole tokens, as a rate limiter's permits are.
        return new Cost(demand.requests(), Math.ceil(input + extra), Math.ceil(input), Math.ceil(output));
    }

    /** Bounded, so that one absurd usage figure cannot stall the scope. */
    public Cost charged(Demand demand, Usage usage) {
        double input = Math.min(
                (double) usage.input() + (rule.cachedIsFree() ? 0 : usage.cached()), 16 * demand.input() + 100_000);
        double output = Math.min((double) usage.output(), demand.outputCap() > 0 ? 8 * demand.outputCap() : 128_000);
        return new Cost(demand.requests(), input + outputCharge(demand.outputCap(), output), input, output);
    }

    TokenCosts after(Demand demand, Cost charged) {
        double size = demand.input();
        double unexplained = Math.max(0, charged.input() - size * ratio());
        double newOverhead =
                size > 0 && size < SMALL_PROMPT ? (overhead + Math.min(SMALL_PROMPT, unexplained)) / 2 : overhead;
        return new TokenCosts(
                rule,
                capCharged,
                products * MEMORY + size * Math.max(0, charged.input() - newOverhead),
                squares * MEMORY + size * size,
                newOverhead,
                outputs * MEMORY + charged.output(),
                answers * MEMORY + 1);
    }

    /** Only a rule that says nothing else about output is open to this. */
    TokenCosts withCapCharged(boolean charged) {
        boolean open = rule.output() == ChargingRule.Output.NONE || rule.output() == ChargingRule.Output.CAP;
        return open ? new TokenCosts(rule, charged, products, squares, overhead, outputs, answers) : this;
    }

    boolean reserves() {
        return rule.output() == ChargingRule.Output.RESERVED;
    }

    /** What a logged attempt took by today's knowledge, which may be better than it was when the attempt left. */
    double taken(Sent sent, Unit unit) {
        Cost cost = sent.isRunning() && unit != Unit.REQUESTS ? estimate(sent.demand()) : sent.charged();
        boolean byCap = unit == Unit.TOKENS
                && !sent.demand().equals(Demand.NONE)
                && rule.output().compareTo(ChargingRule.Output.CAP) <= 0;
        return !sent.took()
                ? 0
                : byCap ? cost.input() + outputCharge(sent.demand().outputCap(), 0) : cost.in(unit);
    }

    private double input(Demand demand) {
        return demand.input() == 0 ? 0 : overhead + demand.input() * ratio();
    }

    private double ratio() {
        double prior = SMALL_PROMPT * SMALL_PROMPT;
        return (products + prior) / (squares + prior);
    }

    private double outputCharge(double cap, double output) {
        return switch (rule.output()) {
            case NONE, CAP -> capCharged ? cap : 0;
            case GENERATED, RESERVED -> output * rule.outputFactor();
        };
    }
}
