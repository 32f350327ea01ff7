package dev.ratelimit.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.Refusal;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.ConnectionPool;
import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.Call;
import dev.ratelimit.internal.call.CallRequest;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Reroute;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.retry.Delivery;
import dev.ratelimit.testkit.Fault;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** One call through the real attempt loop, with a transport that runs on the virtual clock. */
public final class SimCall implements Call.Transport {

    /** What a simulated provider does with a request; a null answer is a failure of the given kind. */
    public record Answer(Fault response, double seconds, IOException failure) {
        public static Answer of(Fault response) {
            return new Answer(response, 0, null);
        }

        public static Answer ok(double seconds) {
            return new Answer(Fault.of(200, "{}"), seconds, null);
        }

        public static Answer failing(IOException failure) {
            return new Answer(null, 0, failure);
        }
    }

    private static final double FIRST_TOKEN_SECONDS = 0.3;

    private final Sim sim;
    public final Map<String, String> headers = new HashMap<>(Map.of("Authorization", "Bearer key-a"));
    public final List<Double> sentAt = new ArrayList<>();
    public final List<Reroute> reroutes = new ArrayList<>();
    public String method = "POST";
    public String url = Sim.BASE + "/v1/chat/completions";
    public String model = "m";
    public String body;
    public ConnectionPool pool;
    public int tokens = 20;
    public int outputCap;
    public int output = 40;
    public boolean stream;

    /** Names the quota, if that is not the key's and model's own. */
    public String account;

    public double acceptedAt = Double.POSITIVE_INFINITY;
    public Runnable then = () -> {};
    public double latency = 0.5;
    public double startedAt;
    public double endedAt = Double.NaN;
    public double cancelledAt = Double.POSITIVE_INFINITY;
    public int accepted;
    public int endings;
    public int status;
    public CallOutcome outcome;
    private Call call;

    SimCall(Sim sim) {
        this.sim = sim;
    }

    public SimCall with(CallOptions options) {
        headers.putAll(options.headers());
        return this;
    }

    public SimCall key(String key) {
        headers.put("Authorization", "Bearer " + key);
        return this;
    }

    public SimCall set(Consumer<SimCall> change) {
        change.accept(this);
        return this;
    }

    public SimCall start() {
        return start(sim.limiter);
    }

    public SimCall start(Limiter limiter) {
        return start(limiter.engine);
    }

    public SimCall start(Engine engine) {
        String json = body != null
                ? body
                : "{\"model\":\"" + model + "\",\"max_tokens\":" + outputCap + ",\"input\":\"" + "abc ".repeat(tokens)
                        + "\"}";
        URI uri = URI.create(url);
        startedAt = sim.time.now();
        sim.calls.add(this);
        sim.open++;
        call = engine.call(
                engine.endpoints().find(uri),
                new CallRequest(
                        method,
                        uri,
                        HeaderView.ofSingle(headers),
                        ByteBuffer.wrap(json.getBytes(UTF_8)),
                        true,
                        () -> true,
                        null,
                        true,
                        pool));
        call.start(this);
        return this;
    }

    public void cancel() {
        if (endings == 0) {
            cancelledAt = sim.time.now();
            call.cancel();
            end(null);
        }
    }

    public Reroute reroute() {
        return reroutes.get(reroutes.size() - 1);
    }

    @Override
    public void send(Attempt attempt) {
        sentAt.add(sim.time.now());
        reroutes.add(attempt.reroute());
        if (sim.eventLoop == null) {
            leave(attempt);
            return;
        }
        attempt.reached(Delivery.UNSENT);
        Runnable write = () -> {
            attempt.reached(Delivery.SENT);
            attempt.leaves(sim.eventLoop);
            leave(attempt);
        };
        onLoop(() -> sim.time.schedule(sim.connectSeconds, () -> onLoop(write)));
    }

    private void onLoop(Runnable step) {
        requireNonNullElse(sim.eventLoop, (Executor) Runnable::run).execute(step);
    }

    private void leave(Attempt attempt) {
        sim.time.schedule(sim.oneWay.getAsDouble(), () -> {
            if (sim.queueing != null) {
                sim.queueing.accept(this, new Reply(attempt));
                return;
            }
            Answer answer = sim.provider.apply(this);
            boolean success = answer.response != null && answer.response.status() == 200;
            acceptedAt = success ? sim.time.now() : acceptedAt;
            double back = sim.oneWay.getAsDouble();
            if (stream && success) {
                double first = Math.min(FIRST_TOKEN_SECONDS, answer.seconds);
                sim.time.schedule(first + back, () -> open(attempt, answer, answer.seconds - first));
            } else {
                sim.time.schedule(answer.seconds + back, () -> onLoop(() -> receive(attempt, answer)));
            }
        });
    }

    /** A success that the provider gives in its own time. */
    public final class Reply {

        private final Attempt attempt;

        private Reply(Attempt attempt) {
            this.attempt = attempt;
        }

        public void firstToken() {
            if (stream) {
                open(attempt, new HashMap<>());
            }
        }

        public void cut() {
            SimCall.this.end(attempt.close(Attempt.Body.CUT));
        }

        public void answer(Answer answer) {
            sim.time.schedule(answer.seconds + sim.oneWay.getAsDouble(), () -> receive(attempt, answer));
        }

        public void pass(String event) {
            byte[] line = ("data: " + event + "\n\n").getBytes(UTF_8);
            attempt.pass(line, 0, line.length);
        }

        public void end(String body) {
            sim.time.schedule(sim.oneWay.getAsDouble(), () -> {
                if (stream) {
                    close(attempt, body);
                } else {
                    receive(attempt, Answer.of(new Fault(200, Map.of("content-type", "application/json"), body)));
                }
            });
        }
    }

    /** The provider's clock stamps a response when it leaves, which may be long after its request was admitted. */
    private Map<String, String> headersOf(Answer answer) {
        Map<String, String> all = new HashMap<>(answer.response.headers());
        all.computeIfPresent(
                "date",
                (name, admitted) -> DateTimeFormatter.RFC_1123_DATE_TIME.format(
                        Instant.ofEpochSecond((long) (sim.time.epochSeconds() - 0.02))
                                .atOffset(ZoneOffset.UTC)));
        return all;
    }

    private void open(Attempt attempt, Answer answer, double rest) {
        open(attempt, headersOf(answer));
        sim.time.schedule(rest, () -> close(attempt, answer.response.body()));
    }

    private void open(Attempt attempt, Map<String, String> all) {
        all.put("content-type", "text/event-stream");
        byte[] first = "data: {\"text\":\"a\"}\n\n".getBytes(UTF_8);
        status = 200;
        attempt.head(status, HeaderView.ofSingle(all), 1);
        attempt.hold(first, 0, first.length);
        attempt.decide(Attempt.Body.OPEN, () -> false);
    }

    private void close(Attempt attempt, String lastEvent) {
        byte[] last = ("data: " + lastEvent + "\n\n").getBytes(UTF_8);
        attempt.pass(last, 0, last.length);
        end(attempt.close(Attempt.Body.ENDED));
    }

    private void receive(Attempt attempt, Answer answer) {
        if (Double.isFinite(cancelledAt)) {
            return;
        }
        Attempt.Decision decision;
        if (answer.response == null) {
            CallOutcome failed = attempt.failed(answer.failure);
            decision = new Attempt.Decision(failed == null, failed);
        } else {
            status = answer.response.status();
            byte[] bytes = answer.response.body().getBytes(UTF_8);
            attempt.head(status, HeaderView.ofSingle(headersOf(answer)), 1);
            attempt.hold(bytes, 0, bytes.length);
            decision = attempt.decide(Attempt.Body.ENDED, () -> false);
        }
        if (decision.retry()) {
            attempt.retry();
        } else {
            end(decision.outcome());
        }
    }

    @Override
    public void giveUp(CallOutcome last) {
        end(last);
    }

    private void end(CallOutcome last) {
        outcome = last;
        endedAt = sim.time.now();
        sim.open -= ++endings == 1 ? 1 : 0;
        then.run();
    }

    public boolean succeeded() {
        return status == 200 && endings == 1 && (outcome == null || outcome.result() == CallOutcome.Result.SUCCEEDED);
    }

    public Refusal.Reason reason() {
        return outcome == null || outcome.refusal() == null
                ? null
                : outcome.refusal().reason();
    }

    public double gap(int attempt) {
        return sentAt.get(attempt) - sentAt.get(attempt - 1);
    }
}
