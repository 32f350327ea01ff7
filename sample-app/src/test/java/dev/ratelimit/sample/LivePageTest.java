package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.CallOptions;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.interactions.Actions;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;

/** The starter's page in a plain application, in a real browser. */
class LivePageTest {

    private static final String MARKUP = "<img src=x onerror=alert(1)>";

    /** No component of the sample's, so that its scan passes it over. */
    @EnableAutoConfiguration
    static class Plain {}

    private static ConfigurableApplicationContext start(String... settings) {
        return SpringApplication.run(
                Plain.class,
                Stream.concat(Stream.of("--sample.base-url=http://127.0.0.1:9"), Stream.of(settings))
                        .toArray(String[]::new));
    }

    private static String url(ConfigurableApplicationContext context) {
        return "http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port") + "/actuator/ratelimits";
    }

    private static CompletableFuture<String> call(
            ConfigurableApplicationContext context, FakeProvider provider, String model) {
        return context.getBean(WebClient.Builder.class)
                .build()
                .post()
                .uri(provider.baseUrl() + "/chat/completions")
                .headers(headers ->
                        headers.setAll(CallOptions.defaults().tenant(MARKUP).headers()))
                .header("Authorization", "Bearer a")
                .bodyValue(Map.of("model", model))
                .retrieve()
                .bodyToMono(String.class)
                .toFuture();
    }

    @Test
    void onlyABrowserGetsThePageAndWritesAreOffUnlessAllowed() {
        try (ConfigurableApplicationContext context =
                start("--server.port=0", "--management.endpoint.ratelimits.access=read-only")) {
            WebClient client = WebClient.create(url(context));
            UnaryOperator<String> get = accept -> client.get()
                    .header("Accept", accept)
                    .retrieve()
                    .bodyToMono(String.class)
                    .block();
            assertThat(get.apply("text/html,*/*;q=0.8")).startsWith("<!doctype html>");
            assertThat(Stream.of("*/*", "application/json", "").map(get))
                    .allMatch(json -> json.contains("\"matching\":0"));
            assertThat(client.get()
                            .uri("/overview")
                            .retrieve()
                            .bodyToMono(String.class)
                            .block())
                    .contains("\"writable\":false");
            assertThat(client.post()
                            .uri("/pause")
                            .bodyValue(Map.of())
                            .exchangeToMono(response -> Mono.just(response.statusCode()))
                            .block()
                            .is4xxClientError())
                    .isTrue();
        }
    }

    @Test
    void itGoesFromEmptyThroughAPauseAndARestartOnAPhoneAndByKeyboard() throws IOException {
        try (FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.perMinute(600, 0))) {
            ConfigurableApplicationContext context = start(
                    "--server.port=0",
                    "--ratelimit.providers.p.base-url=" + provider.baseUrl(),
                    "--ratelimit.tenants[0].name=" + MARKUP);
            String port = context.getEnvironment().getProperty("local.server.port");
            try (Browser browser = new Browser(url(context))) {
                browser.driver.executeCdpCommand(
                        "Emulation.setDeviceMetricsOverride",
                        Map.of("width", 360, "height", 1500, "deviceScaleFactor", 1, "mobile", true));
                browser.shows("summary", "No call has been made lately");
                call(context, provider, "calm").join();
                call(context, provider, MARKUP).join();
                browser.shows("scopes", "calm", "left of 600 requests");
                WebElement pause = browser.driver.findElement(By.xpath("//article[contains(., 'calm')]//button[1]"));
                pause.sendKeys(Keys.ENTER);
                browser.shows("scopes", "An operator has paused it");
                CompletableFuture<String> held = call(context, provider, "calm");
                browser.shows("scopes", "1 call waits");
                browser.shows("tenants", MARKUP);
                browser.element("tenant").sendKeys("nobody", Keys.ENTER);
                browser.shows("found", "nobody", "no cap");
                pause.sendKeys(Keys.SHIFT);
                assertThat(browser.element("scopes").getText()).contains("pausedcalm");
                assertThat(browser.driver.findElements(By.tagName("img"))).isEmpty();
                assertThat(browser.driver.findElements(By.tagName("canvas"))).hasSize(6);
                assertThat(browser.driver.executeScript("return document.documentElement.scrollWidth"))
                        .isEqualTo(360L);
                assertThat(browser.driver
                                .findElement(By.tagName("meter"))
                                .getSize()
                                .getWidth())
                        .isGreaterThan(200);
                browser.photograph("phone");
                assertThat(browser.driver.switchTo().activeElement()).isEqualTo(pause);
                pause.sendKeys(Keys.TAB);
                browser.driver.switchTo().activeElement().sendKeys(Keys.ENTER);
                assertThat(held).succeedsWithin(Duration.ofSeconds(45));
                context.close();
                browser.shows("stale", "These figures are old");
                context = start(
                        "--server.port=" + port,
                        "--ratelimit.providers.p.base-url=" + provider.baseUrl(),
                        "--ratelimit.mode=observe");
                call(context, provider, "watched").join();
                browser.shows("observed", "observe");
                assertThat(browser.element("stale").isDisplayed()).isFalse();
            } finally {
                context.close();
            }
        }
    }

    @Test
    void aFailingModelIsNamedWhateverTheFilterAndNothingMovesUnderThePointer() throws IOException {
        try (FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.perMinute(600, 0));
                ConfigurableApplicationContext context =
                        start("--server.port=0", "--ratelimit.providers.p.base-url=" + provider.baseUrl());
                Browser browser = new Browser(url(context))) {
            Stream.of("broken", "Calm")
                    .forEach(model -> call(context, provider, model).join());
            browser.shows("scopes", "broken", "Calm");
            WebElement last = browser.driver.findElement(By.xpath("(//article)[last()]//button[1]"));
            new Actions(browser.driver).moveToElement(last).perform();
            Supplier<Object> place = () ->
                    browser.driver.executeScript("return Math.round(arguments[0].getBoundingClientRect().top)", last);
            Object before = place.get();

            provider.failAlways(Fault.of(404, "{}"));
            Stream.of("broken", "broken", "broken", "another")
                    .forEach(model -> assertThat(call(context, provider, model)).failsWithin(Duration.ofSeconds(45)));
            browser.shows("summary", "Failing: another at p, broken at p. 4 calls were lost in the last minute.");
            assertThat(place.get()).isEqualTo(before);
            browser.shows("incidents", "status 404", "goes on");
            browser.shows("capacity", "against a limit of 600");
            browser.photograph("incident");

            browser.element("find").sendKeys("cALM");
            await().until(() ->
                    browser.driver.findElements(By.tagName("article")).size() == 1);
            browser.shows("summary", "Failing: another at p, broken at p.");
            new Actions(browser.driver)
                    .moveToElement(
                            browser.driver.findElement(By.className("u-over")),
                            browser.driver
                                                    .findElement(By.className("u-over"))
                                                    .getSize()
                                                    .getWidth()
                                            / 2
                                    - 2,
                            0)
                    .perform();
            await().untilAsserted(() -> assertThat(
                            browser.driver.findElement(By.className("u-legend")).getText())
                    .containsPattern("sent\\W*\\d"));
        }
    }
}
