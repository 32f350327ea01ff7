package dev.ratelimit.internal.call;

import java.util.function.Predicate;
import org.springframework.transaction.reactive.TransactionContext;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/** Whether a caller holds a transaction, and so a database connection that others need. Spring's support for them is optional. */
public final class Transactions {

    private static final boolean PRESENT = ClassUtils.isPresent(
            "org.springframework.transaction.reactive.TransactionContext", Transactions.class.getClassLoader());

    private Transactions() {}

    static boolean onThisThread() {
        return PRESENT && TransactionSynchronizationManager.isActualTransactionActive();
    }

    /** {@code holds} tells whether a Reactor context has a key. */
    public static boolean inReactor(Predicate<Object> holds) {
        return PRESENT && holds.test(TransactionContext.class);
    }
}
