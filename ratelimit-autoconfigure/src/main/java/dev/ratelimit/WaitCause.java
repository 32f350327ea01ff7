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
    TENANT_LIMIT
}
