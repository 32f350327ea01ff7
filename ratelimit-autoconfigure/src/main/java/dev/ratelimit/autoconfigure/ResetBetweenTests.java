package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.testkit.FakeProvider;
import java.lang.reflect.Modifier;
import org.springframework.test.context.TestContext;
import org.springframework.test.context.TestExecutionListener;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Spring's test support shares a context between tests. This keeps what one test has taught the starter, and its faults, from the next. */
final class ResetBetweenTests implements TestExecutionListener {

    @Override
    public void afterTestMethod(TestContext test) {
        if (ClassUtils.isPresent("com.github.tomakehurst.wiremock.WireMockServer", null)) {
            Faults.clear(test);
        }
        if (test.hasApplicationContext()) {
            test.getApplicationContext()
                    .getBeanProvider(Admission.class)
                    .ifAvailable(admission -> admission.controls().clear());
            test.getApplicationContext()
                    .getBeanProvider(Engine.class)
                    .ifAvailable(engine -> engine.settings().tenants().clear());
        }
    }

    /** Apart, so that it is loaded only where the test kit can be. */
    private static final class Faults {
        static void clear(TestContext test) {
            for (Class<?> type = test.getTestClass(); type != null; type = type.getEnclosingClass()) {
                boolean own = type == test.getTestClass();
                ReflectionUtils.doWithFields(
                        type,
                        field -> {
                            ReflectionUtils.makeAccessible(field);
                            if (field.get(test.getTestInstance()) instanceof FakeProvider provider) {
                                provider.clearFaults();
                            }
                        },
                        field -> field.getType() == FakeProvider.class
                                && (own || Modifier.isStatic(field.getModifiers())));
            }
            if (test.hasApplicationContext()) {
                test.getApplicationContext().getBeanProvider(FakeProvider.class).forEach(FakeProvider::clearFaults);
            }
        }
    }
}
