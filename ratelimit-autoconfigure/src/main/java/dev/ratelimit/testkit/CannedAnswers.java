package dev.ratelimit.testkit;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The same short answer in the wire format that a path asks for. */
final class CannedAnswers {

    static final String TEXT = "Hello there";

    /** What every answer reports. */
    static final int OUTPUT_TOKENS = 2;

    private CannedAnswers() {}

    static Fault of(String path, boolean stream, long inputTokens, int inputs) {
        if (path.endsWith("/converse-stream")) {
            return BinaryEvents.of(List.of(
                    Map.entry("messageStart", "{'role':'assistant'}"),
                    Map.entry("contentBlockDelta", "{'contentBlockIndex':0,'delta':{'text':'" + TEXT + "'}}"),
                    Map.entry("messageStop", "{'stopReason':'end_turn'}"),
                    Map.entry("metadata", "{'usage':{'inputTokens':" + inputTokens + ",'outputTokens':2}}")));
        }
        String usage = "'usage':{'prompt_tokens':#,'completion_tokens':2,'total_tokens':" + (inputTokens + 2) + "}";
        String type = stream ? "text/event-stream" : "application/json";
        String body;
        if (path.endsWith("/embeddings")) {
            body = IntStream.range(0, inputs)
                    .mapToObj(i -> "{'object':'embedding','index':" + i + ",'embedding':[0.6,0.8]}")
                    .collect(Collectors.joining(
                            ",",
                            "{'object':'list','model':'fake','data':[",
                            "],'usage':{'prompt_tokens':#,'total_tokens':#}}"));
        } else if (path.endsWith(":batchEmbedContents")) {
            body = "{'embeddings':[" + String.join(",", Collections.nCopies(inputs, "{'values':[0.6,0.8]}")) + "]}";
        } else if (path.endsWith("enerateContent")) {
            String answer =
                    "{'modelVersion':'fake','candidates':[{'finishReason':'STOP','content':{'role':'model','parts':[{'text':'"
                            + TEXT + "'}]}}],'usageMetadata':{'promptTokenCount':#,'candidatesTokenCount':2}}";
            boolean events = path.endsWith(":streamGenerateContent");
            type = events ? "text/event-stream" : type;
            body = events ? "data: " + answer + "\n\n" : answer;
        } else if (path.endsWith("/converse")) {
            body = "{'stopReason':'end_turn','output':{'message':{'role':'assistant','content':[{'text':'" + TEXT
                    + "'}]}},'usage':{'inputTokens':#,'outputTokens':2}}";
        } else if (path.endsWith("/messages")) {
            body = messages(stream);
        } else if (path.endsWith("/api/chat")) {
            String start =
                    "{'model':'fake','created_at':'2027-01-01T00:00:00Z','message':{'role':'assistant','content':'";
            String end = "'},'done':true,'done_reason':'stop','prompt_eval_count':#,'eval_count':2}\n";
            type = stream ? "application/x-ndjson" : type;
            body = stream ? start + "Hello'},'done':false}\n" + start + " there" + end : start + TEXT + end;
        } else if (stream) {
            String chunk =
                    "data: {'id':'c','object':'chat.completion.chunk','created':1,'model':'fake','choices':[{'index':0,'delta':";
            body = chunk + "{'role':'assistant','content':''},'finish_reason':null}]}\n\n" + chunk
                    + "{'content':'Hello'},'finish_reason':null}]}\n\n" + chunk
                    + "{'content':' there'},'finish_reason':'stop'}]," + usage + "}\n\ndata: [DONE]\n\n";
        } else {
            body =
                    "{'id':'c','object':'chat.completion','created':1,'model':'fake','choices':[{'index':0,'finish_reason':'stop','message':{'role':'assistant','content':'"
                            + TEXT + "'}}]," + usage + "}";
        }
        return new Fault(
                200, Map.of("Content-Type", type), body.replace('\'', '"').replace("#", Long.toString(inputTokens)));
    }

    private static String messages(boolean stream) {
        String message =
                "{'id':'m','type':'message','role':'assistant','model':'fake','usage':{'input_tokens':#,'output_tokens':2},";
        if (!stream) {
            return message + "'stop_reason':'end_turn','content':[{'type':'text','text':'" + TEXT + "'}]}";
        }
        return event("message_start", ",'message':" + message + "'content':[]}")
                + event("content_block_start", ",'index':0,'content_block':{'type':'text','text':''}")
                + event("content_block_delta", ",'index':0,'delta':{'type':'text_delta','text':'" + TEXT + "'}")
                + event("content_block_stop", ",'index':0")
                + event("message_delta", ",'delta':{'stop_reason':'end_turn'},'usage':{'output_tokens':2}")
                + event("message_stop", "");
    }

    private static String event(String type, String fields) {
        return "event: " + type + "\ndata: {'type':'" + type + "'" + fields + "}\n\n";
    }
}
