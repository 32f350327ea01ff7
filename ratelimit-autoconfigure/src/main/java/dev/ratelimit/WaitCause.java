package dev.ratelimit;

/** Why a call waits. Every moment of a wait has exactly one cause. */
public enum WaitCause {
    REQUEST_BUDGET,
    TOKEN_BUDGET,
    CONCURRENCY,
    /** The provider said when to come back. */
    SERVER_HINT,
    /** The provider refused or failed and gave no time. */
    LOCAL_BACKOFF,
    /** The send pace is still being raised step by step. */
    RAMP,
    OPEN_BREAKER,
    /** The scope was paused through Actuator. */
    OPERATOR,
    /** The round trip to a shared store. */
    STORE,
    /** The call's tenant is at one of its caps. */
    TENANT_LIMIT;

    /** What is waited for, in words that can follow "Waiting for". */
    public String words() {
        return switch (this) {
            case REQUEST_BUDGET -> "the request limit";
            case TOKEN_BUDGET -> "the token limit";
            case CONCURRENCY -> "running calls to end";
            case SERVER_HINT, LOCAL_BACKOFF -> "another try, after a refusal or an error";
            case RAMP -> "the pace to be raised";
            case OPEN_BREAKER -> "the end of an outage";
            case OPERATOR -> "the end of an operator's pause";
            case STORE -> "Redis";
            case TENANT_LIMIT -> "a tenant's cap";
        };
    }
}
