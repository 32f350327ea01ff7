package dev.ratelimit.internal.spring;

import dev.ratelimit.internal.admission.ConnectionPool;
import dev.ratelimit.internal.call.Endpoint;
import java.net.URI;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import org.apache.hc.client5.http.HttpRoute;
import org.apache.hc.core5.http.HttpHost;
import org.apache.hc.core5.pool.ConnPoolControl;
import org.jspecify.annotations.Nullable;
import org.springframework.http.client.reactive.ClientHttpRequest;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import reactor.netty.Connection;
import reactor.netty.http.HttpProtocol;
import reactor.netty.http.client.HttpClient;
import reactor.netty.resources.ConnectionProvider;

/** Finds how many connections the client behind a request factory or a connector may open to one host. */
public final class ClientPools {

    /** For each client's own class, the classes and fields that lead to its pool. */
    private static final Map<String, List<String>> FIELDS = Map.of(
            "reactor.netty.http.client.HttpClient",
            List.of(
                    "org.springframework.http.client.ReactorClientHttpRequestFactory#httpClient",
                    "org.springframework.http.client.reactive.ReactorClientHttpConnector#httpClient"),
            "org.apache.hc.client5.http.impl.classic.InternalHttpClient",
            List.of(
                    "org.springframework.http.client.HttpComponentsClientHttpRequestFactory#httpClient",
                    "org.apache.hc.client5.http.impl.classic.InternalHttpClient#connManager"),
            "org.eclipse.jetty.client.HttpClient",
            List.of("org.springframework.http.client.JettyClientHttpRequestFactory#httpClient"));

    private static final String NETTY_REQUEST = "org.springframework.http.client.reactive.ReactorClientHttpRequest";

    private ClientPools() {}

    /** Whether the fields that {@link #of} reads are there, for the clients that are present. */
    public static boolean findsClients() {
        ClassLoader loader = ClientPools.class.getClassLoader();
        return FIELDS.entrySet().stream()
                .filter(client -> ClassUtils.isPresent(client.getKey(), loader))
                .flatMap(client -> client.getValue().stream())
                .map(field -> field.split("#", 2))
                .allMatch(field -> ClassUtils.isPresent(field[0], loader)
                        && ReflectionUtils.findField(ClassUtils.resolveClassName(field[0], loader), field[1]) != null);
    }

    /** Null if there is no bound, or none that we can read. */
    public static @Nullable ConnectionPool of(@Nullable Object factory, URI uri) {
        Object wrapped = Fields.read(factory, "requestFactory");
        if (wrapped != null) {
            return of(wrapped, uri);
        }
        Object client = Fields.read(factory, "httpClient");
        client = client != null ? client : Fields.read(factory, "client");
        String type = client == null ? "" : client.getClass().getName();
        if (client != null && type.startsWith("reactor.netty.")) {
            return Netty.pool(client);
        }
        if (client != null && type.startsWith("org.apache.hc.")) {
            return Apache.pool(client, uri);
        }
        // Jetty's other transports may speak HTTP/2, where a connection carries many calls.
        Object transport = client == null ? null : Fields.read(client, "transport");
        return client != null
                        && transport != null
                        && transport.getClass().getSimpleName().equals("HttpClientTransportOverHTTP")
                        && Fields.read(client, "maxConnectionsPerDestination") instanceof Integer jetty
                ? new ConnectionPool(client, jetty)
                : null;
    }

    /** Whether Spring's test support stands in for the server. It expects exactly the requests that its test names. */
    public static boolean isMock(@Nullable Object factory) {
        return factory != null
                && (factory.getClass().getName().startsWith("org.springframework.test.")
                        || isMock(Fields.read(factory, "requestFactory")));
    }

    /** The event loop that writes this request; null unless the client is Reactor Netty. */
    public static @Nullable Executor eventLoop(ClientHttpRequest request) {
        return request.getClass().getName().equals(NETTY_REQUEST) ? Netty.eventLoop(request.getNativeRequest()) : null;
    }

    private static final class Netty {
        static @Nullable Executor eventLoop(Object request) {
            return request instanceof Connection connection
                    ? connection.channel().eventLoop()
                    : null;
        }

        static @Nullable ConnectionPool pool(Object client) {
            var config = ((HttpClient) client).configuration();
            ConnectionProvider pool = config.connectionProvider();
            Map<?, Integer> byHost = pool.maxConnectionsPerHost();
            // HTTP/2 carries many calls on a connection, and a pool with sizes by host is keyed by addresses.
            boolean plain = Arrays.equals(config.protocols(), new HttpProtocol[] {HttpProtocol.HTTP11})
                    && (byHost == null || byHost.isEmpty());
            return plain && pool.maxConnections() > 0 ? new ConnectionPool(pool, pool.maxConnections(), true) : null;
        }
    }

    private static final class Apache {

        @SuppressWarnings("unchecked") // Both of Apache's pools are keyed by route.
        static @Nullable ConnectionPool pool(Object client, URI uri) {
            Object manager = Fields.read(client, "connManager");
            manager = manager != null ? manager : Fields.read(client, "manager");
            if (!(manager instanceof ConnPoolControl<?> pool)) {
                return null;
            }
            HttpHost host = new HttpHost(uri.getScheme(), Endpoint.hostOf(uri), Endpoint.portOf(uri));
            int size = ((ConnPoolControl<HttpRoute>) pool)
                    .getMaxPerRoute(new HttpRoute(host, null, "https".equalsIgnoreCase(uri.getScheme())));
            return new ConnectionPool(pool, pool.getMaxTotal() > 0 ? Math.min(size, pool.getMaxTotal()) : size);
        }
    }
}
