package dev.ratelimit.internal.redis;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.TenantLimits;
import dev.ratelimit.internal.usage.Amounts;
import dev.ratelimit.internal.usage.Paces;
import dev.ratelimit.internal.usage.Price;
import dev.ratelimit.internal.usage.Tally;
import dev.ratelimit.internal.usage.Tenant;
import dev.ratelimit.internal.usage.UsageStore;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** A tenant's report as {@code usage.lua} takes it, and that script's answer. docs/redis.md describes what is stored. */
final class UsageDocuments {

    /** Lua's numbers are not exact enough for money in one piece, so its decimals are a whole number of their own. */
    private static final int DECIMALS = 2 * Price.DECIMALS;

    private UsageDocuments() {}

    /** The application's own document, and the one that format version 1 kept for all applications. */
    static List<String> keys(RedisSettings settings, Tenant tenant) {
        String name = tenant.name().isEmpty() ? "~application" : "~tenant/" + tenant.digest();
        return List.of(
                settings.prefix() + ":v2:{" + name + "}:" + settings.application() + "#usage",
                settings.prefix() + ":v1:{" + name + "}:" + name + "/-#budget");
    }

    static ObjectNode write(UsageStore.Report report, ObjectNode request) {
        request.put("time", report.now())
                .put("running", report.running())
                .put("slots", requireNonNullElse(report.limits().concurrent(), Integer.MAX_VALUE));
        amounts(request, "paced", report.paced());
        amounts(request, "reserved", report.reserved());
        ArrayNode counts = request.putArray("counts");
        for (Tally.Count count : report.counts()) {
            ObjectNode node = counts.addObject()
                    .put("period", count.period().name())
                    .put("length", count.period().length().toMillis())
                    .put("ends", count.end())
                    .put("opened", count.openedAt());
            amounts(node, "known", count.used().minus(count.unshared()));
            amounts(node, "added", count.unshared());
            amounts(node, "own", count.shared().plus(count.unshared()));
        }
        ArrayNode caps = request.putArray("caps");
        for (TenantLimits.Cap cap : report.limits().caps()) {
            ObjectNode node = caps.addObject()
                    .put("period", cap.period().name())
                    .put("unit", cap.counted().ordinal() + 1)
                    .put("amount", cap.amount());
            if (cap.period().isPaced()) {
                node.put("rate", Paces.perSecond(cap)).put("burst", Paces.burst(cap));
            }
        }
        ArrayNode bookings = request.putArray("bookings");
        for (UsageStore.Booking booking : report.bookings()) {
            ObjectNode node = bookings.addObject().put("nested", booking.nested());
            amounts(node, "least", booking.reservation().least());
            amounts(node, "expected", booking.reservation().expected());
            amounts(node, "most", booking.reservation().most());
        }
        return request;
    }

    private static void amounts(ObjectNode node, String name, Amounts amounts) {
        BigDecimal whole = amounts.spend().setScale(0, RoundingMode.FLOOR);
        node.putArray(name)
                .add(amounts.requests())
                .add(amounts.tokens())
                .add(whole.longValue())
                .add(amounts.spend().subtract(whole).movePointRight(DECIMALS).longValue());
    }

    static UsageStore.Totals read(JsonNode reply) {
        return new UsageStore.Totals(
                reply.path("counts")
                        .valueStream()
                        .map(count -> new UsageStore.Total(count.path("ends").asLong(), amounts(count.path("used"))))
                        .toList(),
                reply.path("paced").valueStream().map(JsonNode::asDouble).toList(),
                reply.path("granted").valueStream().map(JsonNode::asBoolean).toList());
    }

    private static Amounts amounts(JsonNode array) {
        BigDecimal decimals =
                BigDecimal.valueOf(array.path(3).asLong(), DECIMALS).stripTrailingZeros();
        return new Amounts(
                array.path(0).asLong(),
                array.path(1).asLong(),
                BigDecimal.valueOf(array.path(2).asLong()).add(decimals));
    }
}
