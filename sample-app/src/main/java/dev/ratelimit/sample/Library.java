package dev.ratelimit.sample;

import dev.ratelimit.Batch;
import dev.ratelimit.Batches;
import dev.ratelimit.CallOptions;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.springai.RateLimitAdvisor;
import java.util.List;
import java.util.function.Consumer;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.client.advisor.vectorstore.QuestionAnswerAdvisor;
import org.springframework.ai.document.Document;
import org.springframework.ai.vectorstore.VectorStore;
import org.springframework.stereotype.Service;
import reactor.core.publisher.Flux;

/** A small RAG product on Spring AI: ingestion in the background, beside streamed chat on the same keys. */
@Service
class Library {

    private final VectorStore store;
    private final ChatClient chat;
    private final Batches batches;

    Library(VectorStore store, ChatClient.Builder builder, Batches batches) {
        this.batches = batches;
        this.store = store;
        this.chat = builder.defaultAdvisors(QuestionAnswerAdvisor.builder(store).build())
                .build();
    }

    /** Its calls run in the background, as many at once as the limit allows. */
    Batch<Document, String> ingest(List<Document> chunks) {
        return batches.start("ingestion", chunks, chunk -> {
            store.add(List.of(chunk));
            return chunk.getId();
        });
    }

    /** It is made for a web request, so its retrieval and its answer go first with no mark. */
    Flux<String> ask(String question, Consumer<RateLimitListener.Wait> onWait) {
        return chat
                .prompt(question)
                .advisors(new RateLimitAdvisor(CallOptions.defaults().onWait(onWait)))
                .stream()
                .content();
    }
}
