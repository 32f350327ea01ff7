package dev.ratelimit.bench;

import dev.ratelimit.support.Client;
import dev.ratelimit.support.Network;
import java.util.Arrays;
import java.util.List;

/** A burst through nginx with the starter and without. With it, one may take a tenth or half a second longer. */
final class ThroughNginx {

    private static final int CALLS = 40;
    private static final int ROUNDS = 3;

    private ThroughNginx() {}

    /** With no names, it runs every trouble. */
    static void run(List<String> names) throws Exception {
        try (Network network = new Network()) {
            for (Network.Trouble trouble : Network.Trouble.values()) {
                if (!names.isEmpty() && !names.contains(trouble.name())) {
                    continue;
                }
                network.make(trouble);
                for (int i = 0; i < network.with.size(); i++) {
                    Timing off = time(network, network.without.get(i));
                    Timing on = time(network, network.with.get(i));
                    // A client that gives up is done sooner, so only runs that lose as much compare.
                    String verdict = on.lost < off.lost
                            ? "saves calls"
                            : on.seconds <= Math.max(1.1 * off.seconds, off.seconds + 0.5) ? "ok" : "SLOWER";
                    System.out.printf(
                            "| %s | %s | %.2f s, %d lost | %.2f s, %d lost | %s |%n",
                            trouble, network.with.get(i), off.seconds, off.lost, on.seconds, on.lost, verdict);
                }
            }
        }
    }

    /** The median time, and all that were lost. */
    private record Timing(double seconds, long lost) {}

    private static Timing time(Network network, Client client) {
        double[] seconds = new double[ROUNDS];
        long lost = 0;
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime();
            lost += network.burst(client, false, CALLS).stream()
                    .filter(result -> result.failure() != null)
                    .count();
            seconds[round] = (System.nanoTime() - start) / 1e9;
        }
        Arrays.sort(seconds);
        return new Timing(seconds[ROUNDS / 2], lost);
    }
}
