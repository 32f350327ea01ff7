sample:
  # Set base-url (up to and including /v1), api-key and model to call a real provider instead.
  api-key: demo-key
  model: demo-model

ratelimit:
  problem-details: true
  providers:
    demo:
      # Needed only because the provider is not at a public host. No limit is configured.
      base-url: ${sample.base-url}

spring:
  main:
    banner-mode: "off"
  ai:
    openai:
      base-url: ${sample.base-url}
      api-key: ${sample.api-key}
      chat:
        model: ${sample.model}

server:
  address: 127.0.0.1
  port: 8080

management:
  endpoints:
    web:
      exposure:
        include: health,ratelimits,metrics,prometheus,ratelimiters,bulkheads
  endpoint:
    health:
      show-details: always
    ratelimits:
      access: unrestricted

logging:
  level:
    root: warn
    dev.ratelimit: info
