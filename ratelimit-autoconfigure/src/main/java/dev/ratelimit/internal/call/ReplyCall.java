package dev.ratelimit.internal.call;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.Reply;
import dev.ratelimit.internal.provider.HeaderView;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The attempt loop around a piece of blocking code, whose results and exceptions are described as {@link Reply replies}. */
public final class ReplyCall<T> extends BlockingCall<ReplyCall.Answer<T>> {

    record Answer<T>(Reply reply, Callable<T> result) {}

    /** Carries the code's own exception through a loop that knows only I/O errors. */
    private static final class Carrier extends RuntimeException {

        private static final long serialVersionUID = 1;

        Carrier(Exception cause) {
            super(null, cause, true, false);
        }
    }

    private final Callable<T> work;
    private final Function<? super T, Reply> onResult;
    private final Function<Exception, @Nullable Reply> onError;

    public ReplyCall(
            Call call,
            Callable<T> work,
            Function<? super T, Reply> onResult,
            Function<Exception, @Nullable Reply> onError) {
        super(call);
        this.work = work;
        this.onResult = onResult;
        this.onError = onError;
    }

    /** The last attempt's value or exception, or a {@link RateLimitException} if there was none. */
    public T result() throws Exception {
        try {
            return run().result.call();
        } catch (Carrier carrier) {
            Exception failure = (Exception) requireNonNull(carrier.getCause());
            throw CallOutcome.from(carrier)
                    .map(outcome -> outcome.attachTo(failure))
                    .orElse(failure);
        }
    }

    public static HeaderView headersOf(Reply reply) {
        Map<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        headers.putAll(reply.headers());
        headers.put("Content-Type", "application/json");
        return HeaderView.ofSingle(headers);
    }

    @Override
    protected Answer<T> exchange(Attempt attempt) {
        T value;
        try {
            value = work.call();
        } catch (Exception e) {
            Reply reply = onError.apply(e);
            if (reply == null) {
                throw new Carrier(e);
            }
            return new Answer<>(reply, () -> {
                throw e;
            });
        }
        return new Answer<>(onResult.apply(value), () -> value);
    }

    @Override
    protected int status(Answer<T> answer) {
        return answer.reply.status();
    }

    @Override
    protected HeaderView headers(Answer<T> answer) {
        return headersOf(answer.reply);
    }

    @Override
    protected InputStream body(Answer<T> answer) {
        return new ByteArrayInputStream(answer.reply.body().getBytes(UTF_8));
    }

    @Override
    protected void close(Answer<T> answer) {}

    @Override
    protected Answer<T> rebuild(Answer<T> answer, InputStream body, @Nullable CallOutcome outcome) throws IOException {
        try (body) {
            body.transferTo(OutputStream.nullOutputStream());
        }
        return new Answer<>(answer.reply, () -> {
            try {
                return answer.result.call();
            } catch (Exception e) {
                throw outcome == null ? e : outcome.attachTo(e);
            }
        });
    }

    @Override
    protected Answer<T> refuse(RateLimitException refusal) {
        throw refusal;
    }
}
