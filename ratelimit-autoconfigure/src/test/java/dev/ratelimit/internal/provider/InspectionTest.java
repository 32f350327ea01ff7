package dev.ratelimit.internal.provider;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Random;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class InspectionTest {

    @Test
    void findsTheModelTheCapAndAQuarterOfTheText() {
        Inspection found =
                inspect(Responses.json("{'tools':[{'model':'no','x':{'max_tokens':1}}],'messages':[{'content':'"
                        + "word ".repeat(800) + "'}],'model':'gpt-4.1','generationConfig':{'maxOutputTokens':77}}"));
        assertThat(found.model()).isEqualTo("gpt-4.1");
        assertThat(found.demand().outputCap()).isEqualTo(77);
        assertThat(found.demand().input()).isBetween(1000.0, 1015.0);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{'image_url':{'url':'data:image/png;base64,%s'}}",
                "{'source':{'data':'%s'}}",
                "{'images':['%s']}",
                "{'file_data':'data:application/pdf;base64,%s'}"
            })
    void doesNotCountMediaAsText(String shape) {
        byte[] noise = new byte[900_000];
        new Random(1).nextBytes(noise);
        assertThat(inspect(Responses.json(shape.formatted(Base64.getEncoder().encodeToString(noise))))
                        .demand()
                        .input())
                .isBetween(900.0, 1100.0);
    }

    @Test
    void replacesTheModelAndNoOtherByte() {
        byte[] body = Responses.json("{ 'n' : 1.50, 'model' : 'a\\u0062' ,'é':1}");
        assertThat(Inspection.withModel(ByteBuffer.wrap(body), "c"))
                .isEqualTo(Responses.json("{ 'n' : 1.50, 'model' : 'c' ,'é':1}"));
    }

    @ParameterizedTest
    @CsvSource({
        "POST,/v1/responses,true,",
        "POST,/openai/deployments/east-4o/chat/completions,true,east-4o",
        "POST,/v1beta/models/gemini-2.5:streamGenerateContent,true,gemini-2.5",
        "POST,/model/a%3Ab/converse,true,a%3Ab",
        "POST,/models/chat/completions,true,",
        "POST,/v1/messages/count_tokens,false,",
        "POST,/v1/threads/t/messages,false,",
        "GET,/v1/responses,false,"
    })
    void recognisesRoutesByTheirSuffix(String method, String path, boolean generation, String model) {
        assertThat(Route.of(method, path))
                .extracting(Route::generation, Route::model)
                .containsExactly(generation, model);
    }

    @Test
    void theSizeIsAQuarterOfTheBytesInStringsWhateverTheyHold() {
        Random random = new Random(7);
        List<String> pieces = List.of("\"", "\\", "\\\"", " ", "é", "\n", "word ", "#", "{", ":");
        for (int round = 0; round < 2000; round++) {
            List<String> texts = Stream.generate(() -> " "
                            + random.ints(random.nextInt(random.nextBoolean() ? 9 : 400), 0, pieces.size())
                                    .mapToObj(pieces::get)
                                    .collect(Collectors.joining()))
                    .limit(random.nextInt(6))
                    .toList();
            ToIntFunction<String> size = text -> Json.MAPPER.writeValueAsBytes(text).length - 2;
            byte[] body = Json.MAPPER.writeValueAsBytes(texts);
            assertThat(inspect(body).demand().input())
                    .isEqualTo(Math.max(1, texts.stream().mapToInt(size).sum() / 4.0));
            byte[] cut = Arrays.copyOf(body, random.nextInt(body.length));
            assertThat(inspect(cut).demand().input()).isBetween(1.0, 1 + cut.length / 4.0);
        }
    }

    @Test
    void aLinkCostsOneImageHoweverLongItIs() {
        for (int length : new int[] {10, 2000}) {
            assertThat(inspect(Responses.json("{'url':'https://a.test/?sig=" + "x".repeat(length) + "'}"))
                            .demand()
                            .input())
                    .isEqualTo(1000);
        }
    }

    @Test
    void textThatBeginsWithALinkIsTextAndAnUploadIsNot() {
        assertThat(inspect(Responses.json("{'input':'" + "https://a.test/page\\n".repeat(4000) + "'}"))
                        .demand()
                        .input())
                .isEqualTo(21_000);
        byte[] upload = new byte[1_000_000];
        new Random(1).nextBytes(upload);
        upload[0] = '-';
        assertThat(inspect(upload).demand().input()).isOne();
    }

    private static Inspection inspect(byte[] body) {
        return Inspection.of(ByteBuffer.wrap(body));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
    'mcp_servers':[{'url':'u'}]                      | true
    'tools':[{'type':'mcp','server_url':'u'}]        | true
    'background':true                                | true
    'conversation':'c'                               | true
    'conversation':{'id':'c'}                        | true
    'mcp_servers':[],'conversation':null             | false
    'background':false,'tools':[{'type':'function'}] | false
    'background':'transparent'                       | false
    'input':[{'background':true}]                    | false
    """)
    void findsEffectsAtTheProvider(String fields, boolean effects) {
        assertThat(inspect(Responses.json("{'model':'m'," + fields + "}")).effects())
                .isEqualTo(effects);
    }
}
