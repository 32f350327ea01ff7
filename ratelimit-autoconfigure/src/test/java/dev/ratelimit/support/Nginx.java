package dev.ratelimit.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.time.Duration;
import java.util.Base64;
import org.junit.jupiter.api.Assumptions;
import org.springframework.util.FileSystemUtils;

/**
 * A real {@code nginx} from the PATH, on loopback, with TLS and HTTP/2. Its certificate becomes the only one that the JVM
 * trusts, so it needs a JVM of its own.
 */
public final class Nginx implements AutoCloseable {

    private static final String PASSWORD = "changeit";

    private final int port = RedisServer.freePort();
    private final Path directory = Files.createTempDirectory("nginx");
    private final String upstream;
    private Process process;

    public Nginx(String upstream) throws IOException, GeneralSecurityException {
        this.upstream = upstream;
        Path store = directory.resolve("tls.p12");
        new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "keytool")
                                .toString(),
                        "-genkeypair",
                        "-alias",
                        "tls",
                        "-keyalg",
                        "EC",
                        "-dname",
                        "CN=localhost",
                        "-ext",
                        "san=ip:127.0.0.1",
                        "-keystore",
                        store.toString(),
                        "-storepass",
                        PASSWORD)
                .start()
                .onExit()
                .join();
        KeyStore keys = KeyStore.getInstance(store.toFile(), PASSWORD.toCharArray());
        Files.writeString(
                directory.resolve("tls.pem"),
                pem("PRIVATE KEY", keys.getKey("tls", PASSWORD.toCharArray()).getEncoded())
                        + pem("CERTIFICATE", keys.getCertificate("tls").getEncoded()));
        System.setProperty("javax.net.ssl.trustStore", store.toString());
        System.setProperty("javax.net.ssl.trustStorePassword", PASSWORD);
    }

    private static String pem(String label, byte[] bytes) {
        return "-----BEGIN %1$s-----%n%2$s%n-----END %1$s-----%n"
                .formatted(label, Base64.getMimeEncoder().encodeToString(bytes));
    }

    public int port() {
        return port;
    }

    public String url() {
        return "https://127.0.0.1:" + port;
    }

    /** Starts it anew on the same port, with these directives for its server. */
    public void start(String directives) throws IOException {
        stop();
        Files.writeString(directory.resolve("nginx.conf"), """
                daemon off;
                master_process off;
                pid nginx.pid;
                events { worker_connections 4096; }
                http {
                    access_log off;
                    client_body_temp_path body;
                    proxy_temp_path proxy;
                    fastcgi_temp_path fastcgi;
                    uwsgi_temp_path uwsgi;
                    scgi_temp_path scgi;
                    server {
                        listen 127.0.0.1:%d ssl http2 backlog=2048;
                        ssl_certificate tls.pem;
                        ssl_certificate_key tls.pem;
                        %s
                        location / { proxy_pass %s; proxy_http_version 1.1; proxy_buffering off; }
                    }
                }
                """.formatted(port, directives, upstream));
        try {
            process = new ProcessBuilder("nginx", "-p", directory.toString(), "-c", "nginx.conf", "-e", "error.log")
                    .start();
        } catch (IOException missing) {
            assertThat(System.getenv("CI"))
                    .as("nginx must be on the PATH in CI")
                    .isNotEqualTo("true");
            Assumptions.abort("Skipped: nginx is not on the PATH");
        }
        await().pollInterval(Duration.ofMillis(20))
                .ignoreExceptions()
                .untilAsserted(() -> new Socket(InetAddress.getLoopbackAddress(), port).close());
    }

    private void stop() {
        if (process != null) {
            process.destroyForcibly().onExit().join();
        }
    }

    @Override
    public void close() {
        stop();
        FileSystemUtils.deleteRecursively(directory.toFile());
    }
}
