<configuration>
  <include resource="org/springframework/boot/logging/logback/defaults.xml"/>
  <include resource="org/springframework/boot/logging/logback/console-appender.xml"/>
  <logger name="dev.ratelimit" level="INFO"/>
  <!-- The tests make these fail on purpose. -->
  <logger name="org.springframework.ai" level="OFF"/>
  <logger name="dev.langchain4j" level="OFF"/>
  <root level="WARN">
    <appender-ref ref="CONSOLE"/>
  </root>
</configuration>
