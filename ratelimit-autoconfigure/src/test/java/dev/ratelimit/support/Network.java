package dev.ratelimit.support;

import static dev.ratelimit.support.ScriptedServer.ANSWER;
import static dev.ratelimit.support.ScriptedServer.REDIRECT;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.support.ScriptedServer.Step;
import dev.ratelimit.testkit.Fault;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.context.ConfigurableApplicationContext;

/** Every client, with the starter and without, in front of an nginx that makes one kind of trouble at a time. */
public final class Network implements AutoCloseable {

    private static final Step SLOW = after(50);

    /** What the network does. Every fourth call meets the step. */
    @SuppressWarnings("ImmutableEnumChecker") // A step holds no state.
    public enum Trouble {
        COLD_BURST("", SLOW),
        TURNOVER("keepalive_requests 7;", SLOW),
        STREAM_LIMIT("http2_max_concurrent_streams 4;", SLOW),
        MOVED("", REDIRECT),
        SEE_OTHER(
                "",
                (request, socket) -> ScriptedServer.status(Fault.of(303, "").withHeader("Location", request.path()))
                        .play(request, socket)),
        FORWARD_PROXY("", SLOW),
        GATEWAY_TIMEOUT("proxy_read_timeout 400ms;", after(1000));

        private final String directives;
        private final Step step;

        Trouble(String directives, Step step) {
            this.directives = directives;
            this.step = step;
        }
    }

    /** How one call ended, and how often the provider got its body. */
    public record Result(Throwable failure, long arrivals) {}

    private final ScriptedServer server = new ScriptedServer();
    private final Nginx nginx = new Nginx(server.url());
    private final TunnelProxy proxy = new TunnelProxy(nginx.port());
    private final ConfigurableApplicationContext on =
            Apps.start(nginx.url(), List.of(), "ratelimit.retry.initial-backoff=200ms");
    private final ConfigurableApplicationContext off = Apps.bare(nginx.url());

    public final List<Client> with = clients(on);
    public final List<Client> without = clients(off);

    private Trouble trouble;

    public Network() throws IOException, GeneralSecurityException {}

    private List<Client> clients(ConfigurableApplicationContext context) {
        return Stream.concat(
                        Client.all(context, nginx.url()).stream()
                                .filter(client -> !client.name().startsWith("@")),
                        Client.forTls(context, nginx.url()).stream())
                .toList();
    }

    private static Step after(long millis) {
        return (request, socket) -> {
            Thread.sleep(millis);
            ANSWER.play(request, socket);
        };
    }

    public void make(Trouble next) throws IOException, InterruptedException {
        trouble = next;
        proxy.use(next == Trouble.FORWARD_PROXY);
        nginx.start(next.directives);
        // Clients get the time to notice that their connections are gone.
        Thread.sleep(200);
    }

    /** The name of a model whose answer comes line by line. */
    public String slowStream() {
        return server.script(List.of(ScriptedServer.events(
                10, request -> Stream.of(request.answer().body().split("(?<=\n)")))));
    }

    /** Starts so many calls at once, on a starter that has learned nothing. */
    public List<Result> burst(Client client, boolean effects, int calls) {
        on.getBean(Admission.class).controls().reset(_ -> true);
        List<String> scripts = IntStream.range(0, calls)
                .mapToObj(i -> server.script(List.of(i % 4 == 0 ? trouble.step : SLOW)))
                .toList();
        List<CompletableFuture<Throwable>> running = scripts.stream()
                .map(script -> CompletableFuture.supplyAsync(
                        () -> catchThrowable(() -> client.call().apply((effects ? Client.EFFECTS : "") + script)),
                        BlockingCall.HELPERS))
                .toList();
        return IntStream.range(0, calls)
                .mapToObj(i -> new Result(
                        running.get(i).join(),
                        server.seen(scripts.get(i)).stream()
                                .filter(seen -> seen.method().equals("POST")
                                        && !seen.path().endsWith("?moved"))
                                .count()))
                .toList();
    }

    @Override
    public void close() throws IOException {
        on.close();
        off.close();
        proxy.close();
        nginx.close();
        server.close();
    }
}
