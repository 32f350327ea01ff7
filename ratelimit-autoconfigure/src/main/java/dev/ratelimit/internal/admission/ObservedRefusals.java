package dev.ratelimit.internal.admission;

/**
 * How well the starter knew a provider's limits while it only observed.
 *
 * @param calls requests that were answered
 * @param refused those that a limit turned away
 * @param foreseen those of the refused that it would have held back
 * @param foreseenWrongly those that it would have held back, and that got through
 */
public record ObservedRefusals(long calls, long refused, long foreseen, long foreseenWrongly) {

    static ObservedRefusals of(boolean refused, boolean heldBack) {
        return new ObservedRefusals(1, refused ? 1 : 0, refused && heldBack ? 1 : 0, !refused && heldBack ? 1 : 0);
    }

    ObservedRefusals plus(ObservedRefusals other) {
        return new ObservedRefusals(
                calls + other.calls,
                refused + other.refused,
                foreseen + other.foreseen,
                foreseenWrongly + other.foreseenWrongly);
    }
}
