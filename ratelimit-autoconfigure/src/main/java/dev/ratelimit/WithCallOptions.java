package dev.ratelimit;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Gives options to the calls that a bean's method makes, and to those of a {@code Mono} or {@code Flux} that it returns.
 * A method's outrank its class's. What is left out stays as the caller has it.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
public @interface WithCallOptions {

    /** At most one. */
    Priority[] priority() default {};

    /** Such as {@code 20s}. */
    String deadline() default "";

    String tenant() default "";

    String account() default "";

    boolean noFallback() default false;
}
