package dev.ratelimit.bench;

import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** Starts one benchmark by name. docs/performance.md has the commands. */
public final class Bench {

    private Bench() {}

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "jobs" -> Jobs.run();
            case "gateways" -> Gateways.run(List.of(args).subList(1, args.length));
            case "clouds" -> Clouds.run();
            case "soak" -> Soak.run(Duration.ofMinutes(args.length > 1 ? Long.parseLong(args[1]) : 30));
            case "nginx" -> ThroughNginx.run(List.of(args).subList(1, args.length));
            case "scale" -> Scale.run();
            case "redis" -> RedisLoad.run();
            case "instant" -> InstantCalls.run();
            case "tenants" -> org.openjdk.jmh.Main.main(new String[] {"TenantCost"});
            case "batches" -> BatchWidths.run();
            case "upgrade" -> Upgrade.run(System.getenv("RELEASED_CLASSES"));
            case "cost", "cloud-cost" ->
                org.openjdk.jmh.Main.main(Stream.concat(
                                Stream.of(
                                        args[0].equals("cost") ? "bench.CostPerCall" : "CloudCostPerCall",
                                        "-prof",
                                        "gc"),
                                Stream.of(args).skip(1))
                        .toArray(String[]::new));
            default ->
                throw new IllegalArgumentException(
                        "Give -Dbench=jobs, batches, cost, cloud-cost, clouds, gateways, nginx, soak, scale, instant, tenants, redis or upgrade");
        }
        System.exit(0);
    }
}
