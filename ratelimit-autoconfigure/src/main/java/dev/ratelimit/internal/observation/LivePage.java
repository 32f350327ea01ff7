package dev.ratelimit.internal.observation;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.Engine;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.web.annotation.EndpointWebExtension;
import org.springframework.util.function.SingletonSupplier;

/** The endpoint as a page, and the figures that the page asks for. It is one document, so it needs no other route. */
@EndpointWebExtension(endpoint = RateLimitsEndpoint.class)
public final class LivePage {

    private static final int MOST_SCOPES = 100;
    private static final String UPLOT = "/META-INF/resources/webjars/uplot/1.6.30/dist/";

    /** An application's own markup for the top of the page. */
    private static final String HEADER = "/META-INF/ratelimit/page-header.html";

    record Row(ScopeView scope, ScopeStatus status, boolean pooled) {}

    record Overview(
            Instant now,
            boolean writable,
            boolean storeDegraded,
            RateLimitsEndpoint.Report report,
            List<Row> rows,
            List<String> plotted,
            List<History.Sample> history)
            implements OperationResponseBody {}

    private final RateLimitsEndpoint endpoint;
    private final Engine engine;
    private final History history;
    private final BudgetStore store;
    private final boolean writable;
    private final Supplier<String> html = SingletonSupplier.of(() -> text("page.html")
            .replace("/*style*/", text(UPLOT + "uPlot.min.css") + text("page.css"))
            .replace("/*script*/", text(UPLOT + "uPlot.iife.min.js") + text("plots.js") + text("page.js"))
            .replace("<!--header-->", text(HEADER)));

    public LivePage(
            RateLimitsEndpoint endpoint,
            Engine engine,
            Controls controls,
            CallMetrics metrics,
            BudgetStore store,
            boolean writable) {
        this.endpoint = endpoint;
        this.engine = engine;
        this.history = metrics.history;
        this.store = store;
        this.writable = writable;
        history.record(controls, engine.ticker());
    }

    @ReadOperation(produces = "text/html;charset=UTF-8")
    public String page() {
        return html.get();
    }

    /** Only for the page, and may change with it. */
    @ReadOperation
    @Nullable
    Overview overview(@Selector String part, @Nullable String find, @Nullable String plot) {
        if (!part.equals("overview")) {
            return null;
        }
        RateLimitsEndpoint.Report report =
                endpoint.report(scope -> find == null || scope.toString().contains(find), MOST_SCOPES);
        List<Row> rows = report.scopes().stream()
                .map(scope -> new Row(
                        scope,
                        ScopeStatus.of(scope, report.observing().contains(scope.provider())),
                        engine.isPooled(scope.provider(), scope.account())))
                .sorted(Comparator.comparing(row -> row.status.level()))
                .toList();
        return new Overview(
                engine.ticker().clock().instant(),
                writable,
                store.degraded(),
                new RateLimitsEndpoint.Report(
                        report.matching(), List.of(), report.tenants(), report.observing(), report.observed()),
                rows,
                history.scopes(),
                history.of(plot));
    }

    private static String text(String name) {
        try (InputStream in = LivePage.class.getResourceAsStream(name)) {
            return in == null ? "" : new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
