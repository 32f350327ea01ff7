package dev.ratelimit.restclient;

import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.restclient.PacingInterceptor;

/** Paces and retries a {@code RestClient}'s calls. Boot's builder has it; add this bean first to one built by hand. */
public final class RateLimitInterceptor extends PacingInterceptor {

    public RateLimitInterceptor(Engine engine) {
        super(engine);
    }
}
