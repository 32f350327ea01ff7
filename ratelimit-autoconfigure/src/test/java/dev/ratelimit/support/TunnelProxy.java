package dev.ratelimit.support;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.ratelimit.internal.call.BlockingCall;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.URI;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** A forward proxy to one loopback port, for the clients that ask the JVM's selector. It refuses every fifth tunnel. */
final class TunnelProxy extends ProxySelector implements AutoCloseable {

    private final ServerSocket server = new ServerSocket(0, 2000, InetAddress.getLoopbackAddress());
    private final AtomicInteger tunnels = new AtomicInteger();
    private volatile boolean used;

    TunnelProxy(int port) throws IOException {
        ProxySelector.setDefault(this);
        BlockingCall.HELPERS.execute(() -> accept(port));
    }

    void use(boolean value) {
        used = value;
    }

    private void accept(int port) {
        try {
            while (true) {
                Socket client = server.accept();
                BlockingCall.HELPERS.execute(() -> tunnel(client, port));
            }
        } catch (IOException _) {
            // It has been closed.
        }
    }

    private void tunnel(Socket client, int port) {
        try (client;
                Socket target = new Socket(InetAddress.getLoopbackAddress(), port)) {
            new BufferedReader(new InputStreamReader(client.getInputStream(), US_ASCII))
                    .lines()
                    .takeWhile(line -> !line.isEmpty())
                    .forEach(_ -> {});
            boolean refused = tunnels.incrementAndGet() % 5 == 0;
            client.getOutputStream()
                    .write((refused ? "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n" : "HTTP/1.1 200 OK\r\n\r\n")
                            .getBytes(US_ASCII));
            if (!refused) {
                BlockingCall.HELPERS.execute(() -> pipe(client, target));
                pipe(target, client);
            }
        } catch (IOException _) {
            // One side has left.
        }
    }

    private static void pipe(Socket from, Socket to) {
        try (to) {
            to.setTcpNoDelay(true);
            from.getInputStream().transferTo(to.getOutputStream());
        } catch (IOException _) {
            // One side has left.
        }
    }

    @Override
    public List<Proxy> select(URI uri) {
        return List.of(
                used && uri.getScheme().equals("https")
                        ? new Proxy(Proxy.Type.HTTP, server.getLocalSocketAddress())
                        : Proxy.NO_PROXY);
    }

    @Override
    public void connectFailed(URI uri, SocketAddress address, IOException failure) {}

    @Override
    public void close() throws IOException {
        server.close();
    }
}
