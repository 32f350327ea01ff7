package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.call.Engine;
import org.springframework.test.context.TestContext;
import org.springframework.test.context.TestExecutionListener;

/** Spring's test support shares a context between tests. This keeps what one test has taught the starter from the next. */
final class ResetBetweenTests implements TestExecutionListener {

    @Override
    public void afterTestMethod(TestContext test) {
        if (test.hasApplicationContext()) {
            test.getApplicationContext()
                    .getBeanProvider(Admission.class)
                    .ifAvailable(admission -> admission.controls().clear());
            test.getApplicationContext()
                    .getBeanProvider(Engine.class)
                    .ifAvailable(engine -> engine.settings().tenants().clear());
        }
    }
}
