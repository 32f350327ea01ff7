package dev.ratelimit.autoconfigure;

import dev.ratelimit.Batches;
import dev.ratelimit.internal.batch.JobStarter;
import dev.ratelimit.internal.batch.Jobs;
import dev.ratelimit.internal.call.Engine;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.composite.CompositeMeterRegistry;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;

/** Adds the {@link Batches} bean. */
@AutoConfiguration(after = RateLimitAutoConfiguration.class)
@ConditionalOnBean(Engine.class)
public final class RateLimitBatchAutoConfiguration {

    /** A running item's stack, with its client's objects and buffers. */
    private static final int ITEM_BYTES = 128 * 1024;

    private static final int MOST_ITEMS = 10_000;

    @Bean
    Jobs rateLimitJobs(Engine engine, ObjectProvider<MeterRegistry> meters) {
        return new Jobs(engine, meters.getIfUnique(CompositeMeterRegistry::new));
    }

    @Bean
    @ConditionalOnMissingBean
    Batches rateLimitBatches(Engine engine, Jobs jobs) {
        return new JobStarter(
                engine, jobs, (int) Math.min(MOST_ITEMS, Runtime.getRuntime().maxMemory() / ITEM_BYTES));
    }
}
