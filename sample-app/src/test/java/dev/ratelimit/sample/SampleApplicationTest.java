package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.openqa.selenium.By;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.http.HttpStatusCode;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;

@SpringBootTest(
        webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT,
        properties = {"sample.calls=120", "management.prometheus.metrics.export.enabled=true"})
@ExtendWith(OutputCaptureExtension.class)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class SampleApplicationTest {

    @LocalServerPort
    int port;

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
    void actuatorShowsTheScopeAndItsResilience4jInstances() {
        assertThat(get("/actuator/ratelimits?model=demo-model"))
                .contains("\"matching\":1", "\"source\":\"HEADER\"")
                .doesNotContain("demo-key");
        assertThat(get("/actuator/ratelimiters")).contains("demo-model:requests", "demo-model:tokens");
        assertThat(get("/actuator/bulkheads")).contains("ratelimit:demo/");
        assertThat(get("/actuator/health")).contains("\"outages\":[]");
    }

    @Test
    void writeOperationsAreOffAlthoughTheEndpointIsExposed() {
        HttpStatusCode status = WebClient.create("http://127.0.0.1:" + port)
                .post()
                .uri("/actuator/ratelimits/pause")
                .bodyValue(Map.of())
                .exchangeToMono(response -> Mono.just(response.statusCode()))
                .block();
        assertThat(status.is4xxClientError()).isTrue();
    }

    @ParameterizedTest
    @ValueSource(strings = {"grafana-dashboard.json", "prometheus-alerts.yml"})
    void everyMetricThatTheOperatorsFilesNameIsInAScrape(String file) throws IOException {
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

    /** Last, because it leaves the provider overloaded. */
    @Test
    @Order(Integer.MAX_VALUE)
    void theLivePageShowsABatchAndAnswersAChatTurn() throws IOException {
        ChromeOptions options = new ChromeOptions()
                .setBinary(onPath("chromium"))
                .addArguments(
                        "--headless",
                        "--disable-gpu",
                        "--disable-quic",
                        "--no-first-run",
                        "--disable-background-networking",
                        "--disable-component-update",
                        "--disable-sync",
                        "--window-size=1120,760");
        if (System.getProperty("user.name").equals("root")) {
            options.addArguments("--no-sandbox");
        }
        ChromeDriver browser = new ChromeDriver(
                new ChromeDriverService.Builder()
                        .usingDriverExecutable(onPath("chromedriver"))
                        .build(),
                options);
        BiConsumer<String, String> shows = (id, text) -> await().atMost(Duration.ofSeconds(45))
                .untilAsserted(() ->
                        assertThat(browser.findElement(By.id(id)).getText()).contains(text));
        try {
            browser.get("http://127.0.0.1:" + port + "/");
            shows.accept("budgets", "of 1,200");
            browser.findElement(By.id("batch")).click();
            browser.findElement(By.id("batch")).click();
            browser.findElement(By.id("batch")).click();
            shows.accept("queue", "budget");
            browser.findElement(By.id("chat")).click();
            shows.accept("message", "Hello there");
            shows.accept("waits", "request budget");
            Files.write(Path.of("target/live-page.png"), browser.getScreenshotAs(OutputType.BYTES));
            browser.findElement(By.id("overload")).click();
            shows.accept("attempts", "503");
        } finally {
            browser.quit();
        }
    }

    private static File onPath(String program) {
        Optional<File> found = Stream.of(System.getenv("PATH").split(File.pathSeparator))
                .map(folder -> new File(folder, program))
                .filter(File::canExecute)
                .findFirst();
        assertThat(found.isPresent() || !"true".equals(System.getenv("CI")))
                .as("%s must be on the PATH in CI", program)
                .isTrue();
        return found.orElseGet(() -> Assumptions.abort("Skipped: " + program + " is not on the PATH"));
    }
}
