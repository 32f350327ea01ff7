package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.support.ScriptedServer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.context.ConfigurableApplicationContext;

/** A member of a pool answers with a redirect. */
class RedirectedKeyTest {

    @ParameterizedTest
    @CsvSource({
        "Spring AI OpenAI, false",
        "Spring AI OpenAI, true",
        "WebClient on Reactor Netty, false",
        "WebClient on Reactor Netty, true"
    })
    void aMembersSecretsStayAtItsOrigin(String name, boolean sameOrigin) throws IOException {
        try (FakeProvider down =
                        FakeProvider.start(Dialect.OPENAI, Quota.unlimited()).failAlways(Fault.serverError());
                ScriptedServer member = new ScriptedServer();
                ScriptedServer other = new ScriptedServer();
                ConfigurableApplicationContext app = Apps.start(
                        down,
                        List.of(),
                        "ratelimit.providers.fake.pool[0].api-key=key-a",
                        "ratelimit.providers.fake.pool[1].api-key=key-b",
                        "ratelimit.providers.fake.pool[1].base-url=" + member.url(),
                        "ratelimit.providers.fake.pool[1].headers.x-gateway-key=secret")) {
            ScriptedServer target = sameOrigin ? member : other;
            String landing = target.script(List.of());
            String script = member.script(List.of(ScriptedServer.status(
                    Fault.of(307, "").withHeader("Location", target.url() + "/v1/chat/completions?" + landing))));
            Client client = Client.all(app, down.baseUrl()).stream()
                    .filter(each -> each.name().equals(name))
                    .findFirst()
                    .orElseThrow();

            assertThat(client.call().apply(script)).contains("Hello");

            assertThat(member.seen(script).getFirst().headers()).containsValues("secret", "Bearer key-b");
            assertThat(target.seen(landing).getFirst().headers().values())
                    .filteredOn(List.of("secret", "Bearer key-b")::contains)
                    .hasSize(sameOrigin ? 2 : 0);
        }
    }
}
