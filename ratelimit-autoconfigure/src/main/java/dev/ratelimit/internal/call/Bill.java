package dev.ratelimit.internal.call;

import dev.ratelimit.RateLimitListener;
import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.Permit;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Usage;
import dev.ratelimit.internal.provider.BodyWatch;
import dev.ratelimit.internal.usage.Amounts;
import dev.ratelimit.internal.usage.Price;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What one call has used over all its attempts. Each attempt's part is charged to the call's caps as it becomes known. */
final class Bill {

    /** No model reads and writes this much in one call, so a figure above it is not believed. */
    private static final long MOST_TOKENS = 50_000_000;

    /** Tokens, and whether they are our own estimate. */
    record Tokens(long input, long cached, long output, boolean estimated) {
        static final Tokens NONE = new Tokens(0, 0, 0, false);

        /** For a request that has no answer yet. */
        static Tokens ofPrompt(Demand demand) {
            return new Tokens((long) Math.ceil(demand.input()), 0, 0, demand.input() > 0);
        }

        /** {@code usualOutput} stands in where the answer's text cannot be read. */
        static Tokens of(BodyWatch answer, Demand demand, double usualOutput) {
            Usage usage = answer.usage();
            long text = answer.reads() && (answer.isStream() || answer.textTokens() > 0 || demand.outputCap() == 0)
                    ? answer.textTokens()
                    : (long) usualOutput;
            if (usage == null || usage.input() + usage.cached() + usage.output() > MOST_TOKENS) {
                return demand.input() == 0 ? NONE : new Tokens(ofPrompt(demand).input, 0, text, true);
            }
            // A stream that was stopped has reported only its start.
            boolean partial = answer.isUnfinished() || (answer.isStream() && answer.sawError());
            return new Tokens(
                    usage.input(), usage.cached(), partial ? Math.max(text, usage.output()) : usage.output(), partial);
        }
    }

    private record Item(Permit permit, Price price, Tokens tokens) {
        Amounts amounts() {
            return price.of(0, tokens.input, tokens.cached, tokens.output);
        }
    }

    private final Amounts request;
    private final List<Item> items = new ArrayList<>(1);
    private boolean delivered;
    private boolean closed;

    Bill(Demand demand) {
        request = Amounts.ONE_REQUEST.times(demand.requests());
    }

    /** What an attempt has used so far. A later figure for the same one corrects it. */
    void attempted(Permit permit, Price price, Tokens tokens, boolean sent) {
        Item item = new Item(permit, price, tokens);
        Amounts more;
        synchronized (this) {
            boolean again = !items.isEmpty() && items.getLast().permit.equals(permit);
            // The request counts with the first attempt even if that did not arrive, or an outage would let any number
            // past a cap.
            more = again
                    ? item.amounts().minus(items.removeLast().amounts())
                    : items.isEmpty() ? item.amounts().plus(request) : item.amounts();
            items.add(item);
            delivered |= sent;
        }
        if (!more.isNone()) {
            permit.charge(more);
        }
    }

    /** The call has ended. Null if it was never sent, and then it has cost nothing. It is closed only once. */
    RateLimitListener.@Nullable Usage close(ControlHeaders options, Scope scope) {
        List<Item> all;
        boolean sent;
        synchronized (this) {
            if (closed) {
                return null;
            }
            closed = true;
            all = List.copyOf(items);
            sent = delivered;
        }
        if (!sent) {
            all.stream().limit(1).forEach(first -> first.permit.charge(request.times(-1)));
            return null;
        }
        Tokens sum = Tokens.NONE;
        BigDecimal cost = BigDecimal.ZERO;
        boolean priced = all.getLast().price.listed();
        for (Item item : all) {
            sum = new Tokens(
                    sum.input + item.tokens.input,
                    sum.cached + item.tokens.cached,
                    sum.output + item.tokens.output,
                    sum.estimated || item.tokens.estimated);
            cost = cost.add(item.amounts().spend());
            priced &= item.price.listed() || item.amounts().tokens() == 0;
        }
        return new RateLimitListener.Usage(
                options.tenantText,
                scope,
                options.key,
                sum.input,
                sum.cached,
                sum.output,
                sum.estimated,
                priced ? cost : null);
    }
}
