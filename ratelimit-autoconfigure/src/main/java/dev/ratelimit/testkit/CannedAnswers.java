package dev.ratelimit.testkit;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import tools.jackson.databind.json.JsonMapper;

/**
 * An answer in the wire format that a path asks for. In the templates, a single quote stands for a double one, and each
 * {@code $name} for a JSON value.
 */
final class CannedAnswers {
    static final Answer USUAL = Answer.text("Hello there");

    private static final JsonMapper JSON = new JsonMapper();
    private static final Pattern PLACE = Pattern.compile("\\$(\\w+)");
    private static final String USAGE =
            "'usage':{'prompt_tokens':$input,'completion_tokens':$output,'total_tokens':$total}";

    private final Map<String, String> values;
    private final boolean tool;

    private CannedAnswers(Answer answer, long inputTokens) {
        String text = answer.text();
        int half = Math.max(0, text.indexOf(' '));
        tool = answer.tool() != null;
        values = Map.of(
                "text", JSON.writeValueAsString(text),
                "start", JSON.writeValueAsString(text.substring(0, half)),
                "rest", JSON.writeValueAsString(text.substring(half)),
                "arguments", tool ? JSON.readTree(text).toString() : "",
                "tool", JSON.writeValueAsString(answer.tool()),
                "input", Long.toString(inputTokens),
                "output", Long.toString(outputTokens(answer)),
                "total", Long.toString(inputTokens + outputTokens(answer)));
    }

    static long outputTokens(Answer answer) {
        return Math.max(1, answer.text().length() / 4);
    }

    static Fault of(String path, boolean stream, Answer answer, long inputTokens, int inputs) {
        return new CannedAnswers(answer, inputTokens).response(path, stream, inputs);
    }

    private Fault response(String path, boolean stream, int inputs) {
        if (path.endsWith("/converse-stream")) {
            return BinaryEvents.of(converseEvents().stream()
                    .map(event -> Map.entry(event.getKey(), fill(event.getValue())))
                    .toList());
        }
        String type = stream ? "text/event-stream" : "application/json";
        String body;
        if (path.endsWith("/embeddings")) {
            body = IntStream.range(0, inputs)
                    .mapToObj(i -> "{'object':'embedding','index':" + i + ",'embedding':[0.6,0.8]}")
                    .collect(Collectors.joining(
                            ",",
                            "{'object':'list','model':'fake','data':[",
                            "],'usage':{'prompt_tokens':$input,'total_tokens':$input}}"));
        } else if (path.endsWith(":batchEmbedContents")) {
            body = "{'embeddings':[" + String.join(",", Collections.nCopies(inputs, "{'values':[0.6,0.8]}")) + "]}";
        } else if (path.endsWith("enerateContent")) {
            boolean events = path.endsWith(":streamGenerateContent");
            type = events ? "text/event-stream" : type;
            body = events ? "data: " + gemini() + "\n\n" : gemini();
        } else if (path.endsWith("/converse")) {
            body = "{'stopReason':" + stopReason() + ",'output':{'message':{'role':'assistant','content':["
                    + (tool ? "{'toolUse':{'toolUseId':'t','name':$tool,'input':$arguments}}" : "{'text':$text}")
                    + "]}},'usage':{'inputTokens':$input,'outputTokens':$output}}";
        } else if (path.endsWith("/messages")) {
            body = messages(stream);
        } else if (path.endsWith("/api/chat")) {
            type = stream ? "application/x-ndjson" : type;
            body = ollama(stream);
        } else {
            body = completion(stream);
        }
        return new Fault(200, Map.of("Content-Type", type), fill(body));
    }

    private String fill(String template) {
        return PLACE.matcher(template.replace('\'', '"'))
                .replaceAll(place -> Matcher.quoteReplacement(requireNonNull(values.get(place.group(1)))));
    }

    private String stopReason() {
        return tool ? "'tool_use'" : "'end_turn'";
    }

    private String completion(boolean stream) {
        String toolCalls =
                "'tool_calls':[{'index':0,'id':'t','type':'function','function':{'name':$tool,'arguments':$text}}]";
        String finish = "'finish_reason':" + (tool ? "'tool_calls'" : "'stop'");
        if (!stream) {
            return "{'id':'c','object':'chat.completion','created':1,'model':'fake','choices':[{'index':0," + finish
                    + ",'message':{'role':'assistant'," + (tool ? "'content':null," + toolCalls : "'content':$text")
                    + "}}]," + USAGE + "}";
        }
        String chunk =
                "data: {'id':'c','object':'chat.completion.chunk','created':1,'model':'fake','choices':[{'index':0,'delta':";
        return chunk + "{'role':'assistant','content':''},'finish_reason':null}]}\n\n"
                + chunk + "{" + (tool ? toolCalls : "'content':$start") + "},'finish_reason':null}]}\n\n"
                + chunk + "{" + (tool ? "" : "'content':$rest") + "}," + finish + "}]," + USAGE
                + "}\n\ndata: [DONE]\n\n";
    }

    private String gemini() {
        return "{'modelVersion':'fake','candidates':[{'finishReason':'STOP','content':{'role':'model','parts':["
                + (tool ? "{'functionCall':{'name':$tool,'args':$arguments}}" : "{'text':$text}")
                + "]}}],'usageMetadata':{'promptTokenCount':$input,'candidatesTokenCount':$output}}";
    }

    private String ollama(boolean stream) {
        String start = "{'model':'fake','created_at':'2027-01-01T00:00:00Z','message':{'role':'assistant','content':";
        String end = "},'done':true,'done_reason':'stop','prompt_eval_count':$input,'eval_count':$output}\n";
        return tool
                ? start + "'','tool_calls':[{'function':{'name':$tool,'arguments':$arguments}}]" + end
                : stream ? start + "$start},'done':false}\n" + start + "$rest" + end : start + "$text" + end;
    }

    private List<Map.Entry<String, String>> converseEvents() {
        List<Map.Entry<String, String>> events =
                new ArrayList<>(List.of(Map.entry("messageStart", "{'role':'assistant'}")));
        if (tool) {
            events.add(Map.entry(
                    "contentBlockStart", "{'contentBlockIndex':0,'start':{'toolUse':{'toolUseId':'t','name':$tool}}}"));
        }
        events.add(Map.entry(
                "contentBlockDelta",
                "{'contentBlockIndex':0,'delta':" + (tool ? "{'toolUse':{'input':$text}}}" : "{'text':$text}}")));
        events.add(Map.entry("messageStop", "{'stopReason':" + stopReason() + "}"));
        events.add(Map.entry("metadata", "{'usage':{'inputTokens':$input,'outputTokens':$output}}"));
        return events;
    }

    private String messages(boolean stream) {
        String message =
                "{'id':'m','type':'message','role':'assistant','model':'fake','usage':{'input_tokens':$input,'output_tokens':$output},";
        String toolUse = "{'type':'tool_use','id':'t','name':$tool,'caller':{'type':'direct'},'input':";
        if (!stream) {
            return message + "'stop_reason':" + stopReason() + ",'content':["
                    + (tool ? toolUse + "$arguments}" : "{'type':'text','text':$text}") + "]}";
        }
        return event("message_start", ",'message':" + message + "'content':[]}")
                + event(
                        "content_block_start",
                        ",'index':0,'content_block':" + (tool ? toolUse + "{}}" : "{'type':'text','text':''}"))
                + event(
                        "content_block_delta",
                        ",'index':0,'delta':"
                                + (tool
                                        ? "{'type':'input_json_delta','partial_json':$text}"
                                        : "{'type':'text_delta','text':$text}"))
                + event("content_block_stop", ",'index':0")
                + event(
                        "message_delta",
                        ",'delta':{'stop_reason':" + stopReason() + "},'usage':{'output_tokens':$output}")
                + event("message_stop", "");
    }

    private static String event(String type, String fields) {
        return "event: " + type + "\ndata: {'type':'" + type + "'" + fields + "}\n\n";
    }
}
