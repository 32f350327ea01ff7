package dev.ratelimit.admission;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Moment;
import org.junit.jupiter.api.Test;

class TurnsTest {

    /** Else every queue of a batch that came at once would look at the budget for every permit. */
    @Test
    void ofQueuesThatCameAtTheSameMomentOnlyOneIsFirst() {
        QueueKey queue = new QueueKey(new Scope("p", "a", "m"), null, QueueKey.Stage.FIRST, false);
        Turns turns = new Turns();
        turns.add(new Turns.Turn(new Moment(1), 2, queue, false), WaitCause.REQUEST_BUDGET);
        assertThat(turns.isBefore(new Turns.Turn(new Moment(1), 3, queue, false)))
                .isTrue();
        assertThat(turns.isBefore(new Turns.Turn(new Moment(1), 1, queue, false)))
                .isFalse();
    }
}
