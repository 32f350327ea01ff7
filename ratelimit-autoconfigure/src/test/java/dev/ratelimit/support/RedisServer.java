package dev.ratelimit.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Assumptions;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.util.FileSystemUtils;

/** A real {@code redis-server} from the PATH (or the program in the property {@code redis.server}), on loopback. */
public final class RedisServer implements AutoCloseable {

    private static final String PROGRAM = System.getProperty("redis.server", "redis-server");

    public final int port = freePort();
    private final List<String> command = new ArrayList<>();
    private final Path directory;
    private Process process;

    public RedisServer(String... options) {
        try {
            directory = Files.createTempDirectory("redis");
            // A sentinel needs a file to write its state to.
            command.addAll(List.of(
                    PROGRAM, Files.createFile(directory.resolve("redis.conf")).toString()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        command.addAll(List.of("--bind", "127.0.0.1", "--port", "" + port, "--dir", directory.toString()));
        command.addAll(List.of(options));
        start();
    }

    public static int freePort() {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public void start() {
        try {
            process = new ProcessBuilder(command)
                    .redirectErrorStream(true)
                    .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                    .start();
        } catch (IOException missing) {
            assertThat(System.getenv("CI"))
                    .as("%s must be on the PATH in CI", PROGRAM)
                    .isNotEqualTo("true");
            Assumptions.abort("Skipped: " + PROGRAM + " is not on the PATH");
        }
        await().pollInterval(Duration.ofMillis(20))
                .ignoreExceptions()
                .until(() -> send("PING").contains("PONG"));
    }

    /** Sends an inline command, and returns the start of the reply. */
    public String send(String inline) {
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            socket.getOutputStream().write((inline + "\r\n").getBytes(UTF_8));
            byte[] reply = new byte[8192];
            return new String(reply, 0, socket.getInputStream().read(reply), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public LettuceConnectionFactory connect() {
        return started(new LettuceConnectionFactory("127.0.0.1", port));
    }

    public static LettuceConnectionFactory started(LettuceConnectionFactory factory) {
        factory.afterPropertiesSet();
        factory.start();
        return factory;
    }

    /** Stops the process where it stands, with its connections open, or lets it go on. */
    public void frozen(boolean frozen) throws IOException {
        new ProcessBuilder("sh", "-c", "kill -" + (frozen ? "STOP " : "CONT ") + process.pid())
                .start()
                .onExit()
                .join();
    }

    public void kill() {
        process.destroyForcibly().onExit().join();
    }

    @Override
    public void close() {
        kill();
        FileSystemUtils.deleteRecursively(directory.toFile());
    }
}
