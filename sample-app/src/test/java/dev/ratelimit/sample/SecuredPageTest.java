package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallSpec;
import dev.ratelimit.RateLimits;
import dev.ratelimit.Reply;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.openqa.selenium.By;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configuration.EnableWebSecurity;
import org.springframework.security.config.annotation.web.configurers.CsrfConfigurer;
import org.springframework.security.config.annotation.web.reactive.EnableWebFluxSecurity;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.userdetails.MapReactiveUserDetailsService;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetails;
import org.springframework.security.provisioning.InMemoryUserDetailsManager;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.server.SecurityWebFilterChain;

/** The page in a real browser: behind a login with CSRF and a strict content security policy, on other ports and paths. */
class SecuredPageTest {
    private static final String POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'";
    private static final UserDetails OPERATOR =
            User.withUsername("operator").password("{noop}secret").roles("OPS").build();

    @EnableAutoConfiguration
    @EnableWebSecurity
    static class Servlet {
        @Bean
        SecurityFilterChain security(HttpSecurity http, Environment environment) {
            return http.authorizeHttpRequests(requests -> requests.anyRequest().authenticated())
                    .httpBasic(Customizer.withDefaults())
                    .csrf(environment.matchesProfiles("cookie") ? CsrfConfigurer::spa : Customizer.withDefaults())
                    .headers(headers -> headers.contentSecurityPolicy(policy -> policy.policyDirectives(POLICY)))
                    .build();
        }

        @Bean
        InMemoryUserDetailsManager users() {
            return new InMemoryUserDetailsManager(OPERATOR);
        }
    }

    @EnableAutoConfiguration
    @EnableWebFluxSecurity
    static class Reactive {
        @Bean
        SecurityWebFilterChain security(ServerHttpSecurity http) {
            return http.authorizeExchange(exchanges -> exchanges.anyExchange().authenticated())
                    .httpBasic(Customizer.withDefaults())
                    .headers(headers -> headers.contentSecurityPolicy(policy -> policy.policyDirectives(POLICY)))
                    .build();
        }

        @Bean
        MapReactiveUserDetailsService users() {
            return new MapReactiveUserDetailsService(OPERATOR);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            servlet  | /shop/actuator/ratelimits | --server.servlet.context-path=/shop
            servlet  | /ops/manage/llm           | --management.server.port=0 --management.server.base-path=/ops --management.endpoints.web.base-path=/manage --management.endpoints.web.path-mapping.ratelimits=llm --spring.profiles.active=cookie
            reactive | /shop/actuator/ratelimits | --spring.webflux.base-path=/shop
            reactive | /ops/actuator/llm         | --management.server.port=0 --management.server.base-path=/ops --management.endpoints.web.path-mapping.ratelimits=llm
            """)
    void itsButtonsWork(String type, String path, String settings) throws Exception {
        try (ConfigurableApplicationContext context = SpringApplication.run(
                        type.equals("servlet") ? Servlet.class : Reactive.class,
                        ("--sample.base-url=http://127.0.0.1:9 --server.port=0 --spring.main.web-application-type="
                                        + type + " " + settings)
                                .split(" "));
                Browser browser = new Browser("about:blank")) {
            context.getBean(RateLimits.class)
                    .call(CallSpec.of("demo", "guarded"), () -> "", _ -> Reply.success(), _ -> null);
            Environment environment = context.getEnvironment();
            String url = "http://127.0.0.1:"
                    + environment.getProperty("local.management.port", environment.getProperty("local.server.port", ""))
                    + path;
            browser.driver.executeCdpCommand("Network.enable", Map.of());
            browser.driver.executeCdpCommand(
                    "Network.setExtraHTTPHeaders",
                    Map.of("headers", Map.of("Authorization", "Basic b3BlcmF0b3I6c2VjcmV0")));
            browser.driver.get(url);

            browser.shows("scopes", "guarded at demo");
            browser.driver.findElement(By.xpath("//article//button[1]")).click();
            browser.shows("summary", "Paused: guarded at demo");
            browser.driver.executeScript("write('resume', { modle: 'guarded' })");
            browser.shows("message", "Could not resume: The only fields are provider, account, model, all, duration");
            assertThat(
                            browser.driver.executeAsyncScript(
                                    "fetch(location.pathname + '/resume', { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: '{\"all\":true}' }).then((r) => arguments[0](r.ok))"))
                    .as("a write without the token")
                    .isEqualTo(false);
            assertThat(browser.element("notices").getCssValue("position")).isEqualTo("fixed");
            assertThat(browser.driver.manage().logs().get("browser").getAll())
                    .noneMatch(entry -> entry.getMessage()
                            .matches("(?s).*inline.*Content Security Policy.*|.*Content Security Policy.*inline.*"));
        }
    }
}
