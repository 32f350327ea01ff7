# Alert rules for the starter's meters. The runbook in operations.md says what to do about each.
groups:
  - name: ratelimit
    rules:
      - alert: LlmQuotaSpent
        expr: max by (job) (ratelimit_scopes_blocked) > 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "Calls are stopped by billing, a spent quota or ceiling, or minutes of refusals" }
      - alert: LlmProviderOutage
        expr: max by (job) (ratelimit_breakers_open) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "A provider is down or overloaded, and calls are waiting for it" }
      - alert: LlmCallsFailing
        expr: max by (job, state) (ratelimit_scopes_state{state=~"failing|hanging"}) > 0
        for: 3m
        labels: { severity: page }
        annotations: { summary: "Calls to a model are {{ $labels.state }}; /actuator/ratelimits names it" }
      - alert: LlmRetryStorm
        expr: >-
          sum by (job, provider) (rate(ratelimit_attempts_total[5m]))
          > 1.5 * sum by (job, provider) (rate(ratelimit_outcomes_total{result!="refused"}[5m])) + 0.05
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "Calls to {{ $labels.provider }} need more than 1.5 attempts each" }
      - alert: LlmQueueFull
        expr: max by (job) (ratelimit_queue_usage) > 0.9
        for: 1m
        labels: { severity: page }
        annotations: { summary: "The queue is nearly full; background calls are refused first" }
      - alert: LlmPauseForgotten
        expr: max by (job) (ratelimit_scopes_paused) > 0
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: "An operator's pause is still holding calls" }
      - alert: LlmChatWaiting
        expr: max by (job) (ratelimit_queue_age_seconds{priority="interactive"}) > 10
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Interactive calls wait for more than 10 s" }
      - alert: LlmNothingGetsThrough
        expr: >-
          sum by (job) (ratelimit_queue_depth) > 0
          unless sum by (job) (rate(ratelimit_attempts_total{kind="success"}[5m])) > 0
        for: 5m
        labels: { severity: page }
        annotations: { summary: "Calls wait, and none has succeeded for minutes" }
      - alert: LlmCallsRefused
        expr: sum by (job, reason) (rate(ratelimit_outcomes_total{reason!~"none|superseded|cancelled|shutdown"}[5m])) > 0
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "Calls keep being refused: {{ $labels.reason }}" }
      - alert: LlmStoreDegraded
        expr: max by (job) (ratelimit_store_degraded) > 0
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "Redis is out of reach, so each instance runs on its own share" }
