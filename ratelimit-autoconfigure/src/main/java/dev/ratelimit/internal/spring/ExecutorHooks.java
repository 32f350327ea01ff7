package dev.ratelimit.internal.spring;

import dev.ratelimit.internal.call.CallContext;
import java.lang.reflect.Method;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.core.task.TaskDecorator;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.util.ReflectionUtils;

/** Lets options follow a task into the application's executor beans, such as the one behind {@code @Async}. */
public final class ExecutorHooks implements BeanPostProcessor {

    private static final String DECORATOR = "taskDecorator";

    private final UnaryOperator<CallContext> resolved;

    public ExecutorHooks(UnaryOperator<CallContext> resolved) {
        this.resolved = resolved;
    }

    /** An executor has one decorator and no getter for it. Where the field is unknown it is left alone. */
    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        // A scheduled task repeats long after whoever scheduled it has gone.
        if (bean instanceof Executor
                && !(bean instanceof TaskScheduler)
                && ReflectionUtils.findField(bean.getClass(), DECORATOR) != null) {
            if (bean instanceof ThreadPoolTaskExecutor pool && hasPlainQueue(pool)) {
                pool.setTaskDecorator(around(bean));
                if (Fields.read(pool, "rejectedExecutionHandler") instanceof RejectedExecutionHandler own
                        && !own.getClass().getName().startsWith("java.")) {
                    pool.setRejectedExecutionHandler((task, threads) ->
                            own.rejectedExecution(task instanceof InContext wrapped ? wrapped.task : task, threads));
                }
            } else if (bean instanceof SimpleAsyncTaskExecutor simple) {
                simple.setTaskDecorator(around(bean));
            }
        }
        return bean;
    }

    public static boolean findsDecorators() {
        return Stream.of(ThreadPoolTaskExecutor.class, SimpleAsyncTaskExecutor.class)
                .allMatch(executor -> ReflectionUtils.findField(executor, DECORATOR, TaskDecorator.class) != null);
    }

    /** A queue of the application's own may order tasks by their type, which a wrapper would hide. */
    private static boolean hasPlainQueue(ThreadPoolTaskExecutor pool) {
        Method createQueue = ReflectionUtils.findMethod(pool.getClass(), "createQueue", int.class);
        return createQueue != null && createQueue.getDeclaringClass() == ThreadPoolTaskExecutor.class;
    }

    private record InContext(CallContext context, Runnable task) implements Runnable {

        @Override
        public void run() {
            context.run(task);
        }
    }

    private TaskDecorator around(Object executor) {
        TaskDecorator own =
                Fields.read(executor, DECORATOR) instanceof TaskDecorator decorator ? decorator : task -> task;
        return task -> {
            CallContext context = resolved.apply(CallContext.current()).shared();
            Runnable decorated = own.decorate(task);
            return context.equals(CallContext.NONE) ? decorated : new InContext(context, decorated);
        };
    }
}
