package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.budget.PauseRule;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import reactor.core.publisher.Mono;
import tools.jackson.databind.node.ObjectNode;

/** Operators' pauses, which reach every instance, and scopes that none of them has yet. */
final class SharedPauses {
    private final Link link;
    private final Queue<String> untold = new ConcurrentLinkedQueue<>();
    private volatile Consumer<PauseRule> listener = rule -> {};

    SharedPauses(Link link) {
        this.link = link;
    }

    void onPauses(Consumer<PauseRule> heard) {
        listener = heard;
        exchange();
    }

    void share(PauseRule rule) {
        untold.add(Link.JSON.writeValueAsString(rule));
        if (untold.size() > PauseRule.MOST) {
            untold.poll();
        }
        exchange();
    }

    void exchange() {
        List<String> told = List.copyOf(untold);
        // Fewer than an instance remembers, or it would take an old one for new.
        ObjectNode request = Link.JSON
                .createObjectNode()
                .put("keepMs", PauseRule.LONGEST.toMillis())
                .put("most", PauseRule.MOST / 2);
        told.forEach(request.putArray("add")::add);
        link.ask(Link.PAUSES, link.settings.prefix() + ":v2:pauses", request)
                .doOnNext(reply -> untold.removeAll(told))
                .flatMapIterable(reply -> reply.path("pauses"))
                .concatMap(text -> Mono.fromCallable(() -> Link.JSON.readValue(text.asString(), PauseRule.class))
                        .onErrorComplete())
                .subscribe(listener);
    }
}
