package dev.ratelimit.support;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.testkit.Answers;
import dev.ratelimit.testkit.Fault;
import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A loopback server that does to a connection what WireMock cannot: it closes idle ones, and streams without end. A
 * request names its script with {@code script-<id>}, anywhere in its path or body.
 */
public final class ScriptedServer implements AutoCloseable {

    private static final Pattern ID = Pattern.compile("script-[\\w-]+");

    /** What the server does with one request. */
    public interface Step {
        void play(Seen request, Socket socket) throws IOException, InterruptedException;
    }

    public record Seen(String method, String path, Map<String, String> headers, String body) {

        public Fault answer() {
            return Answers.of(path.split("\\?", 2)[0], body.replace(" ", "").contains("\"stream\":true"));
        }
    }

    public static final Step ANSWER = (request, socket) -> write(socket, request.answer());
    public static final Step RESET = (request, socket) -> {
        socket.setSoLinger(true, 0);
        socket.close();
    };
    public static final Step HANG_UP = (request, socket) -> socket.close();
    public static final Step REDIRECT = (request, socket) ->
            write(socket, Fault.of(307, "").withHeader("Location", request.path.split("\\?", 2)[0] + "?moved"));

    private final ServerSocket server;
    private final Set<Socket> open = ConcurrentHashMap.newKeySet();
    private final Map<String, Queue<Step>> scripts = new ConcurrentHashMap<>();
    private final Map<String, List<Seen>> seen = new ConcurrentHashMap<>();

    public ScriptedServer() {
        try {
            server = new ServerSocket(0, 2000, InetAddress.getLoopbackAddress());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        BlockingCall.HELPERS.submit(() -> {
            while (true) {
                Socket socket = server.accept();
                open.add(socket);
                BlockingCall.HELPERS.submit(() -> serve(socket));
            }
        });
    }

    public String url() {
        return "http://127.0.0.1:" + server.getLocalPort();
    }

    /** Returns the script's name. Requests after its last step are answered. */
    public String script(List<Step> steps) {
        String id = "script-" + UUID.randomUUID();
        scripts.put(id, new ConcurrentLinkedQueue<>(steps));
        seen.put(id, new CopyOnWriteArrayList<>());
        return id;
    }

    public List<Seen> seen(String script) {
        return seen.get(script);
    }

    public static Step status(Fault fault) {
        return (request, socket) -> write(socket, fault);
    }

    /** Sends these pieces of an event stream, so many milliseconds apart. */
    public static Step events(long millis, Function<Seen, Stream<String>> pieces) {
        return (request, socket) -> {
            OutputStream out = socket.getOutputStream();
            String type = request.path.startsWith("/api/") ? "application/x-ndjson" : "text/event-stream";
            out.write(("HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\nContent-Type: " + type + "\r\n\r\n")
                    .getBytes(UTF_8));
            for (Iterator<String> each = pieces.apply(request).iterator(); each.hasNext(); Thread.sleep(millis)) {
                String piece = each.next();
                out.write(
                        (Integer.toHexString(piece.getBytes(UTF_8).length) + "\r\n" + piece + "\r\n").getBytes(UTF_8));
            }
            out.write("0\r\n\r\n".getBytes(UTF_8));
        };
    }

    private static void write(Socket socket, Fault answer) throws IOException {
        StringBuilder text = new StringBuilder("HTTP/1.1 " + answer.status() + " X\r\n");
        answer.headers().forEach((name, value) -> text.append(name + ": " + value + "\r\n"));
        byte[] body = Answers.bytes(answer);
        text.append("Content-Length: " + body.length + "\r\n\r\n").append(new String(body, ISO_8859_1));
        socket.getOutputStream().write(text.toString().getBytes(ISO_8859_1));
    }

    private Void serve(Socket socket) throws IOException, InterruptedException {
        try (socket) {
            socket.setTcpNoDelay(true);
            InputStream in = new BufferedInputStream(socket.getInputStream());
            while (true) {
                Seen request = read(in);
                Matcher id = ID.matcher(request.path + " " + request.body);
                Step step = null;
                if (id.find()) {
                    seen.get(id.group()).add(request);
                    step = scripts.get(id.group()).poll();
                }
                requireNonNullElse(step, ANSWER).play(request, socket);
            }
        } finally {
            open.remove(socket);
        }
    }

    private static Seen read(InputStream in) throws IOException {
        String[] start = line(in).split(" ", -1);
        Map<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        for (String line = line(in); !line.isEmpty(); line = line(in)) {
            headers.put(line.split(":", 2)[0], line.split(":", 2)[1].strip());
        }
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        int length = Integer.parseInt(headers.getOrDefault("Content-Length", "0"));
        body.write(in.readNBytes(length));
        if (body.size() < length) {
            throw new EOFException();
        }
        for (int size = 1; size > 0 && headers.containsKey("Transfer-Encoding"); line(in)) {
            size = Integer.parseInt(line(in), 16);
            body.write(in.readNBytes(size));
        }
        return new Seen(start[0], start[1], headers, body.toString(UTF_8));
    }

    private static String line(InputStream in) throws IOException {
        StringBuilder line = new StringBuilder();
        for (int next = in.read(); next != '\n'; next = in.read()) {
            if (next < 0) {
                throw new EOFException();
            }
            line.append((char) next);
        }
        return line.toString().strip();
    }

    /** As a server does when its keep-alive time is over. */
    public void closeConnections() throws IOException {
        for (Socket socket : open) {
            socket.close();
        }
    }

    @Override
    public void close() throws IOException {
        server.close();
        closeConnections();
    }
}
