package dev.ratelimit.call;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Diagnosis;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ConnectException;
import java.net.NoRouteToHostException;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;
import java.nio.channels.UnresolvedAddressException;
import java.security.GeneralSecurityException;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.net.ssl.SSLHandshakeException;

/** Says whether a request can have left before a transport failed. When in doubt, it has. */
final class Failures {

    private static final int DEEPEST = 16;
    /** By name, since these clients are optional. */
    private static final Set<String> NOT_CONNECTED = Set.of(
            "ConnectTimeoutException",
            "HttpConnectTimeoutException",
            "ConnectionRequestTimeoutException",
            "PoolAcquireTimeoutException",
            "PoolAcquirePendingLimitException",
            "ProxyConnectException",
            "HttpProxyConnectException");

    private static final Set<String> ON_THE_WIRE = Set.of(
            "WebClientRequestException",
            "ReadTimeoutException",
            "WriteTimeoutException",
            "TimeoutException",
            "AbortedException");

    private static final Pattern TIMED_OUT = Pattern.compile("(?i)timed? ?out");

    private Failures() {}

    /** Whether the connection broke, and no timeout ended the wait for an answer that may still be on its way. */
    static boolean isBreak(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(DEEPEST)
                .noneMatch(cause -> cause instanceof InterruptedIOException
                        || cause instanceof CancellationException
                        || cause.getClass().getSimpleName().contains("Timeout")
                        || TIMED_OUT
                                .matcher(requireNonNullElse(cause.getMessage(), ""))
                                .find());
    }

    static Diagnosis.Kind kindOf(Throwable failure) {
        Diagnosis.Kind kind = Diagnosis.Kind.PERMANENT;
        Throwable cause = failure;
        for (int depth = 0; cause != null && depth < DEEPEST; depth++, cause = cause.getCause()) {
            String name = cause.getClass().getSimpleName();
            String message = requireNonNullElse(cause.getMessage(), "").toLowerCase(Locale.ROOT);
            if (cause instanceof GeneralSecurityException || cause instanceof InterruptedException) {
                return Diagnosis.Kind.PERMANENT;
            }
            if (cause instanceof ConnectException
                    || cause instanceof UnknownHostException
                    || cause instanceof NoRouteToHostException
                    || cause instanceof UnresolvedAddressException
                    || cause instanceof SSLHandshakeException
                    || NOT_CONNECTED.contains(name)
                    || (cause instanceof SocketTimeoutException && message.startsWith("connect"))
                    || (name.equals("AbortedException") && message.contains("before send"))) {
                kind = Diagnosis.Kind.UNREACHABLE;
            } else if (kind == Diagnosis.Kind.PERMANENT
                    && (cause instanceof IOException || ON_THE_WIRE.contains(name))) {
                kind = Diagnosis.Kind.UNKNOWN_OUTCOME;
            }
        }
        return kind;
    }
}
