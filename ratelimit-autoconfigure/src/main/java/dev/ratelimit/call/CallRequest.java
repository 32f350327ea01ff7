package dev.ratelimit.call;

import dev.ratelimit.provider.HeaderView;
import java.net.URI;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A request in no client's terms.
 *
 * @param body its bytes, if they are in memory
 * @param replayable whether the same bytes can be sent again, asked after each attempt
 * @param parent the caller's observation, where it is not on the thread
 * @param reroutable whether the transport can send it to an alternative
 */
public record CallRequest(
        String method,
        URI uri,
        HeaderView headers,
        byte @Nullable [] body,
        BooleanSupplier replayable,
        @Nullable Object parent,
        boolean reroutable) {

    @Override
    public String toString() {
        return "CallRequest[" + method + "]";
    }
}
