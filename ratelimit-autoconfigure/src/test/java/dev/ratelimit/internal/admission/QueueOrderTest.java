package dev.ratelimit.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;
import org.junit.jupiter.api.Test;

class QueueOrderTest {

    /** Else every queue of a batch that came at once would look at the budget for every permit. */
    @Test
    void ofQueuesThatCameAtTheSameMomentOnlyOneIsFirst() {
        QueueKey queue = QueueKey.firstAttempts(new Scope("p", "a", "m"));
        QueueKey other = QueueKey.firstAttempts(new Scope("p", "a", "n"));
        QueueOrder turns = new QueueOrder();
        turns.add(new QueueOrder.Turn(new Moment(1), 2, queue, false), WaitCause.REQUEST_BUDGET, false);
        assertThat(turns.isBefore(new QueueOrder.Turn(new Moment(1), 3, other, false)))
                .isTrue();
        assertThat(turns.isBefore(new QueueOrder.Turn(new Moment(1), 1, other, false)))
                .isFalse();
    }
}
