package dev.ratelimit.internal.observation;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.Engine;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.annotation.RegisterReflectionForBinding;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.annotation.EndpointWebExtension;
import org.springframework.util.MimeType;
import org.springframework.web.util.HtmlUtils;

/** The endpoint as a page, with its script, its style and the figures that it asks for. */
@EndpointWebExtension(endpoint = RateLimitsEndpoint.class)
public final class LivePage {
    static final String OVERVIEW = "overview";
    private static final int MOST_SCOPES = 100;
    private static final String UPLOT = "/META-INF/resources/webjars/uplot/1.6.30/dist/";

    /** An application's own markup for the top of the page. */
    private static final String HEADER = "/META-INF/ratelimit/page-header.html";

    /** Only for the page, and may change with it. */
    record Overview(
            Instant now,
            boolean writable,
            boolean storeDegraded,
            @Nullable String csrf,
            Reports.Report report,
            List<String> pooled,
            List<String> plotted,
            List<History.Sample> history)
            implements OperationResponseBody {}

    record Found(Controls.TenantView found) implements OperationResponseBody {}

    private final Reports reports;
    private final Engine engine;
    private final BudgetStore store;
    private final String path;
    private final boolean writable;

    /** {@code path} is the endpoint's, under Actuator's base path. */
    public LivePage(Reports reports, Engine engine, BudgetStore store, String path, boolean writable) {
        this.reports = reports;
        this.engine = engine;
        this.store = store;
        this.path = path;
        this.writable = writable;
    }

    /** Its links are relative, so it works under any prefix. */
    @ReadOperation(produces = "text/html;charset=UTF-8")
    public String page() {
        return text("page.html")
                .replace("$self", HtmlUtils.htmlEscape(path.substring(path.lastIndexOf('/') + 1)))
                .replace("<!--header-->", text(HEADER));
    }

    @ReadOperation
    @RegisterReflectionForBinding({Overview.class, Found.class})
    @Nullable
    Object part(
            @Selector String part,
            @Nullable String find,
            @Nullable String plot,
            @Nullable String name,
            @Nullable String csrf) {
        return switch (part) {
            case OVERVIEW -> overview(requireNonNullElse(find, "").strip().toLowerCase(Locale.ROOT), plot, csrf);
            case "tenant" -> name == null || name.isBlank() ? null : new Found(reports.tenant(name.strip()));
            case "script" -> file("text/javascript", UPLOT + "uPlot.iife.min.js", "parts.js", "plots.js", "page.js");
            case "style" -> file("text/css", UPLOT + "uPlot.min.css", "page.css");
            default -> null;
        };
    }

    private Overview overview(String find, @Nullable String plot, @Nullable String csrf) {
        Reports.Report report = reports.report(
                scope -> scope.toString().toLowerCase(Locale.ROOT).contains(find), MOST_SCOPES);
        return new Overview(
                engine.ticker().clock().instant(),
                writable,
                store.degraded(),
                csrf != null ? csrf : CsrfTokens.ofServletRequest(),
                report,
                report.scopes().stream()
                        .filter(scope -> engine.isPooled(scope.provider(), scope.account()))
                        .map(scope -> new Scope(scope.provider(), scope.account(), scope.model()).toString())
                        .toList(),
                reports.history().scopes(),
                reports.history().of(plot));
    }

    private static WebEndpointResponse<String> file(String type, String... names) {
        return new WebEndpointResponse<>(
                Arrays.stream(names).map(LivePage::text).collect(Collectors.joining("\n")),
                new MimeType(MimeType.valueOf(type), UTF_8));
    }

    private static String text(String name) {
        try (InputStream in = LivePage.class.getResourceAsStream(name)) {
            return in == null ? "" : new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
