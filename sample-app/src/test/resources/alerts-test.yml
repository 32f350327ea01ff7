# For promtool. Each trouble fires its own alert and no other, and a busy batch fires none.
rule_files: [../../../../docs/prometheus-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'ratelimit_scopes_blocked', values: 1+0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmQuotaSpent"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ratelimit_breakers_open', values: 1+0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmProviderOutage"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ratelimit_queue_usage', values: 0.95+0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmQueueFull"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ratelimit_scopes_paused', values: 1+0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmPauseForgotten"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ratelimit_queue_age_seconds{priority="interactive"}', values: 20+0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmChatWaiting"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ratelimit_queue_depth', values: 7+0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmNothingGetsThrough"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ratelimit_outcomes_total{reason="tenant_limit",result="refused"}', values: 0+5x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmCallsRefused"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ratelimit_store_degraded', values: 1+0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmStoreDegraded"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ratelimit_attempts_total{kind="rate"}', values: 0+300x30 }
      - { series: 'ratelimit_outcomes_total{reason="none",result="succeeded"}', values: 0+60x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmRetryStorm"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ratelimit_queue_depth', values: 9000+0x30 }
      - { series: 'ratelimit_queue_age_seconds{priority="background"}', values: 900+0x30 }
      - { series: 'ratelimit_attempts_total{kind="success"}', values: 0+60x30 }
      - { series: 'ratelimit_outcomes_total{reason="none",result="succeeded"}', values: 0+60x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
  - interval: 1m
    input_series:
      - { series: 'ratelimit_scopes_state{state="hanging"}', values: 1+0x30 }
      - { series: 'ratelimit_scopes_state{state="waiting"}', values: 1+0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LlmCallsFailing"}', value: 1 }]
