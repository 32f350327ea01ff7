package dev.ratelimit.sample;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.openqa.selenium.By;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.web.reactive.function.client.WebClient;

@SpringBootTest(
        webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT,
        properties = {
            "spring.main.web-application-type=reactive",
            "sample.calls=120",
            "sample.chunks=300",
            "management.prometheus.metrics.export.enabled=true"
        })
@ExtendWith(OutputCaptureExtension.class)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class SampleApplicationTest {

    @LocalServerPort
    int port;

    @Autowired
    Reviews reviews;

    @Autowired
    WebClient.Builder client;

    @Autowired
    FakeProvider provider;

    /** What the start-up taught is forgotten after the first test. */
    private void callOnce() {
        provider.script(Fault.rateLimited(Duration.ofMillis(5)));
        reviews.mood(client.build(), 1).block();
    }

    private String get(String path) {
        return WebClient.create("http://127.0.0.1:" + port)
                .get()
                .uri(path)
                .retrieve()
                .bodyToMono(String.class)
                .block();
    }

    @Test
    void theStarterLosesNoCallWhereTheBareClientDoes(CapturedOutput output) {
        assertThat(output.getOut()).containsPattern("calls lost +[1-9]\\d* +0\\R");
    }

    @Test
    @Order(1)
    void actuatorShowsTheScopeAndItsResilience4jInstances() {
        assertThat(get("/actuator/ratelimits?model=demo-model"))
                .contains("\"matching\":1", "\"source\":\"HEADER\"")
                .doesNotContain("demo-key");
        assertThat(get("/actuator/ratelimiters")).contains("demo-model:requests", "demo-model:tokens");
        assertThat(get("/actuator/bulkheads")).contains("ratelimit:demo/");
        assertThat(get("/actuator/health")).contains("\"outages\":[]");
    }

    @ParameterizedTest
    @Order(2)
    @ValueSource(strings = {"grafana-dashboard.json", "prometheus-alerts.yml"})
    void everyMetricThatTheOperatorsFilesNameIsInAScrape(String file) throws IOException {
        callOnce();
        Set<String> scraped = get("/actuator/prometheus")
                .lines()
                .map(line -> line.split("[{ ]", 2)[0])
                .collect(Collectors.toSet());
        assertThat(Pattern.compile("ratelimit_\\w+")
                        .matcher(Files.readString(Path.of("../docs", file)))
                        .results()
                        .map(MatchResult::group))
                .hasSizeGreaterThan(4)
                .isSubsetOf(scraped);
    }

    @Test
    void theAlertsFireOnEveryWayOfBeingBlocked() throws Exception {
        Process promtool = new ProcessBuilder(
                        Browser.onPath("promtool").getPath(), "test", "rules", "src/test/resources/alerts-test.yml")
                .redirectErrorStream(true)
                .start();
        String said = new String(promtool.getInputStream().readAllBytes(), UTF_8);
        assertThat(promtool.waitFor()).as(said).isZero();
    }

    /** Last, because it leaves the provider with no credit. */
    @Test
    @Order(Integer.MAX_VALUE)
    void thePageShowsTheComparisonAJobAChatTurnAndFaults() throws IOException {
        try (Browser browser = new Browser("http://127.0.0.1:" + port + "/")) {
            browser.shows("comparison", "120 calls with the starter 0");
            browser.element("ingest").click();
            browser.shows("scopes", "Calls wait for the request limit", "calls wait", "of 1,200 requests");
            browser.element("chat").click();
            browser.shows("questions", "about setup?", "Hello there");
            browser.shows("batches", "ingestion", "of 300");
            browser.photograph("sample");
            browser.shows("batches", "ingestion ended 300 of 300 0");

            browser.driver
                    .findElement(By.xpath("//article[contains(., 'demo-model')]//button[1]"))
                    .click();
            browser.shows("summary", "Paused: demo-model");
            browser.element("chat").click();
            browser.shows("questions", "reset the device? Waiting for the end of an operator's pause, about");
            browser.driver
                    .findElement(By.xpath("//article[contains(., 'demo-model')]//button[2]"))
                    .click();
            browser.shows("questions", "reset the device? “Hello there”");

            browser.element("billing").click();
            browser.shows("faults", "The account has no credit for", "No job is running");
            browser.element("batch").click();
            browser.shows("batches", "credit on the account");
            browser.shows("incidents", "demo-model");
        }
    }
}
