package dev.ratelimit.internal.call;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.internal.retry.Delivery;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ConnectException;
import java.net.NoRouteToHostException;
import java.net.URI;
import java.net.UnknownHostException;
import java.nio.channels.UnresolvedAddressException;
import java.security.GeneralSecurityException;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.net.ssl.SSLHandshakeException;

/**
 * What a client's exception means, where no response came. When in doubt, the request has arrived.
 *
 * @param broke whether the connection broke, and no timeout ended the wait for an answer that may still be on its way
 */
public record WireFailure(Diagnosis.Kind kind, Delivery delivery, boolean broke) {

    private static final int DEEPEST = 16;

    // The clients are optional, so their exceptions are known by their names and messages.

    private static final Pattern CLIENT_IS_FULL = Pattern.compile(
            "(ConnectionRequest|ConnectionPool|PoolAcquire)(Timeout|PendingLimit)Exception|too many concurrent streams|Max requests queued|Acquire operation took longer");

    private static final Pattern TURNED_BACK = Pattern.compile(
            "REFUSED_STREAM|refused_stream|not processed by peer|ConnectionShutdownException|AbortedException:.*(?i:before send)|ProxyConnectException|code for CONNECT|Tunnel failed|Unable to tunnel");

    private static final Pattern REFUSED_STREAM = Pattern.compile("(?i)refused_stream");
    private static final Pattern NO_CONNECTION =
            Pattern.compile("ConnectTimeoutException|SocketTimeoutException: (?i:connect)");

    private static final Pattern ON_THE_WIRE = Pattern.compile("(Timeout|Aborted)Exception:");

    /** Spring wraps whatever a connector throws in this, a fault in the request itself too. */
    private static final String FROM_CONNECTOR = "WebClientRequestException:";

    private static final Pattern TIMED_OUT = Pattern.compile("(?i)timed? ?out|CancellationException:");

    /** {@code seen} is how far the transport saw the request get, on its way to {@code uri}. */
    static WireFailure of(Throwable failure, Delivery seen, URI uri) {
        List<Throwable> causes = causes(failure);
        String text = text(causes);
        boolean onTheWire = causes.stream().anyMatch(IOException.class::isInstance)
                || ON_THE_WIRE.matcher(text).find();
        boolean lasting = causes.stream()
                .anyMatch(cause -> cause instanceof GeneralSecurityException || cause instanceof InterruptedException);
        if (seen == Delivery.CARRIED_OUT || lasting) {
            return new WireFailure(Diagnosis.Kind.PERMANENT, seen, false);
        }
        if (CLIENT_IS_FULL.matcher(text).find()) {
            return new WireFailure(Diagnosis.Kind.CONCURRENCY, Delivery.UNSENT, false);
        }
        if (isTurnedBack(failure) || (onTheWire && seen == Delivery.UNSENT)) {
            return new WireFailure(Diagnosis.Kind.UNREACHABLE, Delivery.UNSENT, false);
        }
        if (causes.stream().anyMatch(WireFailure::isNoConnection)
                || NO_CONNECTION.matcher(text).find()) {
            return noConnection(seen, text, uri);
        }
        return new WireFailure(
                onTheWire || text.contains(FROM_CONNECTOR) ? Diagnosis.Kind.UNKNOWN_OUTCOME : Diagnosis.Kind.PERMANENT,
                seen,
                isBreak(failure));
    }

    /** The client may have been following a redirect, after the request had run. */
    private static WireFailure noConnection(Delivery seen, String text, URI uri) {
        boolean ownHost = Pattern.compile("(?i)" + Pattern.quote(Endpoint.hostOf(uri)) + "(/\\S+)?:"
                        + Endpoint.portOf(uri) + "\\b|UnknownHostException: .*" + Pattern.quote(Endpoint.hostOf(uri)))
                .matcher(text)
                .find();
        if (seen == Delivery.SENT && !ownHost) {
            return new WireFailure(Diagnosis.Kind.PERMANENT, Delivery.CARRIED_OUT, false);
        }
        return new WireFailure(
                Diagnosis.Kind.UNREACHABLE, ownHost && seen != Delivery.SENT ? Delivery.UNSENT : seen, false);
    }

    /** Whether a server or a proxy has said that it did not take the request. */
    public static boolean isTurnedBack(Throwable failure) {
        return TURNED_BACK.matcher(text(causes(failure))).find();
    }

    /** A server that turns one HTTP/2 stream back is up, so that says nothing of other calls. */
    static boolean isRefusedStream(Throwable failure) {
        return REFUSED_STREAM.matcher(text(causes(failure))).find();
    }

    static boolean isBreak(Throwable failure) {
        List<Throwable> causes = causes(failure);
        return causes.stream().noneMatch(InterruptedIOException.class::isInstance)
                && !TIMED_OUT.matcher(text(causes)).find();
    }

    private static boolean isNoConnection(Throwable cause) {
        return cause instanceof ConnectException
                || cause instanceof UnknownHostException
                || cause instanceof NoRouteToHostException
                || cause instanceof UnresolvedAddressException
                || cause instanceof SSLHandshakeException;
    }

    private static List<Throwable> causes(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(DEEPEST)
                .toList();
    }

    private static String text(List<Throwable> causes) {
        return causes.stream()
                .map(cause -> cause.getClass().getSimpleName() + ": " + cause.getMessage())
                .collect(Collectors.joining("\n"));
    }
}
