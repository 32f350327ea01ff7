package dev.ratelimit.internal.provider;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.provider.ProviderType;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Builds responses from compact text: {@code name: value | name: value}, and JSON with single quotes. */
final class Responses {

    static final Instant NOW = Instant.parse("2027-02-10T08:30:20Z");

    private Responses() {}

    static ProviderType type(String name) {
        return ProviderTypes.BUILT_IN.stream()
                .filter(type -> type.name().equals(name))
                .findFirst()
                .orElseThrow();
    }

    static ResponseHead head(int status, String headers) {
        Map<String, List<String>> all = new LinkedHashMap<>();
        for (String line : headers.split(" \\| ", -1)) {
            if (!line.isBlank()) {
                String[] parts = line.split(": ", 2);
                all.computeIfAbsent(parts[0], name -> new ArrayList<>()).add(parts[1]);
            }
        }
        return new ResponseHead(status, HeaderView.of(all), Clock.fixed(NOW, ZoneOffset.UTC));
    }

    static byte[] json(String text) {
        return text.replace('\'', '"').getBytes(UTF_8);
    }

    static BodyWatch watch(ProviderType type, ResponseHead head) {
        return new BodyWatch(new LimitReader(type), head, new RequestTraits(true, null, false, null));
    }

    static BodyWatch read(String type, int status, String headers, byte[] body) {
        BodyWatch watch = watch(type(type), head(status, headers));
        watch.feed(body, 0, body.length);
        watch.end();
        return watch;
    }
}
