package org.springframework.ai.bedrock;

import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient;

/** Holds a client as Spring AI's Bedrock models do. */
public final class StandInModel {

    private final BedrockRuntimeClient client;

    public StandInModel(BedrockRuntimeClient client) {
        this.client = client;
    }

    public BedrockRuntimeClient client() {
        return client;
    }
}
