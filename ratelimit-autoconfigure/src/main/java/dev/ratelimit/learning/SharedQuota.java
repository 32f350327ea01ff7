package dev.ratelimit.learning;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Finds the scopes that draw on one quota with ours: keys of one organisation, or models of one class.
 *
 * <p>They state the same limit, and what goes missing from ours between two readings is just what they have sent in that
 * time. Equal limits alone, or a neighbour alone, prove nothing. Sharing only makes their calls count against our stated
 * limits; no refusal, block or error passes from one to the other.
 */
final class SharedQuota {

    /** Below this many calls' worth, a match could be chance. */
    private static final double LEAST_CALLS = 4;

    /** How far the missing amount may differ from what the others sent. */
    private static final double TOLERANCE = 0.2;

    private SharedQuota() {}

    /**
     * Returns those of the candidates that share the quota.
     *
     * @param shortfall what is missing after our own spending
     * @param sent what each candidate has sent in the same time
     * @param believed those that were found to share it before
     */
    static <T> Set<T> find(HeaderEstimator.Shortfall shortfall, double callCost, Map<T, Double> sent, Set<T> believed) {
        double believedSum = sum(sent, believed);
        double least = Math.max(LEAST_CALLS * callCost, shortfall.noise());
        if (believedSum > least && shortfall.amount() + shortfall.noise() < believedSum / 2) {
            return Set.of();
        }
        List<Set<T>> groups = new ArrayList<>(List.of(believed));
        groups.add(sent.keySet().stream()
                .filter(each -> believed.contains(each) || sum(sent, Set.of(each)) > 0)
                .collect(Collectors.toSet()));
        sent.keySet()
                .forEach(one -> groups.add(
                        Stream.concat(believed.stream(), Stream.of(one)).collect(Collectors.toSet())));
        ToDoubleFunction<Set<T>> miss = group -> Math.abs(shortfall.amount() - sum(sent, group));
        return groups.stream()
                .filter(group -> group.equals(believed)
                        || (sum(sent, group) - believedSum > least
                                && miss.applyAsDouble(group) <= TOLERANCE * sum(sent, group) + shortfall.noise()))
                .min(Comparator.comparingDouble(miss))
                .orElse(believed);
    }

    private static <T> double sum(Map<T, Double> sent, Set<T> group) {
        return group.stream().mapToDouble(each -> sent.getOrDefault(each, 0.0)).sum();
    }
}
