package dev.ratelimit.internal.observation;

import java.util.List;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.InvalidEndpointRequestException;
import org.springframework.boot.actuate.endpoint.OperationType;
import org.springframework.boot.actuate.endpoint.invoke.OperationInvoker;
import org.springframework.boot.actuate.endpoint.invoke.OperationInvokerAdvisor;
import org.springframework.boot.actuate.endpoint.invoke.OperationParameter;
import org.springframework.boot.actuate.endpoint.invoke.OperationParameters;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.WebServerNamespace;

/** Refuses a write with a field that the endpoint does not know, which Actuator would pass over. And it tells the reason of any 400. */
public final class StrictWrites implements OperationInvokerAdvisor {

    @Override
    public OperationInvoker apply(
            EndpointId endpoint, OperationType type, OperationParameters parameters, OperationInvoker invoker) {
        if (!endpoint.toString().equals(RateLimitsEndpoint.ID) || type != OperationType.WRITE) {
            return invoker;
        }
        List<String> known =
                parameters.stream().map(OperationParameter::getName).toList();
        return context -> {
            try {
                if (!context.getArguments().keySet().stream()
                        .allMatch(field -> known.contains(field) || field.equals("_csrf"))) {
                    throw OperatorActions.invalid(
                            "The only fields are " + String.join(", ", known.subList(1, known.size())));
                }
                return invoker.invoke(context);
            } catch (InvalidEndpointRequestException refused) {
                if (!context.canResolve(WebServerNamespace.class)) {
                    throw refused;
                }
                return new WebEndpointResponse<>(
                        new OperatorActions.Changed(0, String.valueOf(refused.getReason())),
                        WebEndpointResponse.STATUS_BAD_REQUEST);
            }
        };
    }
}
