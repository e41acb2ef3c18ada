"""The parts of Lambda's own API that the CLI calls. moto's would need Docker."""

import io
import json
import uuid
from typing import Any

from erelong.local.functions import FunctionFailed, Functions
from erelong.local.gate import Call, Proceed
from erelong.local.pollers import Poller
from erelong.local.template import Template

_USUAL_QUOTA = 1000


class LambdaApi:
    def __init__(self, template: Template, functions: Functions, pollers: list[Poller]) -> None:
        self._template, self._functions = template, functions
        self._pollers = {str(uuid.uuid5(uuid.NAMESPACE_URL, one.arn)): one for one in pollers}

    def middleware(self, call: Call, proceed: Proceed) -> Any:
        params = call.params
        match call.service, call.operation:
            case "lambda", "Invoke":
                payload, failed = self.invoke(params["FunctionName"], params["Payload"])
                error = {"FunctionError": "Unhandled"} if failed else {}
                return {"StatusCode": 200, "Payload": io.BytesIO(payload), **error}
            case "lambda", "ListEventSourceMappings":
                return self.list_mappings(params.get("EventSourceArn"))
            case "lambda", "UpdateEventSourceMapping":
                return self.update_mapping(params["UUID"], enabled=params["Enabled"])
            case "lambda", "GetFunctionConfiguration":
                function = self._functions.named(params["FunctionName"])
                return {"Environment": {"Variables": self._functions.variables(function)}}
            case "lambda", "GetAccountSettings":
                return {"AccountLimit": {"ConcurrentExecutions": _USUAL_QUOTA}}
        return proceed()

    def invoke(self, function: str, payload: bytes | str) -> tuple[bytes, bool]:
        """Invoke a function. Returns its answer, and whether that is an error."""
        try:
            answer = self._functions.invoke(self._functions.named(function), json.loads(payload))
        except FunctionFailed as error:
            return json.dumps({"errorMessage": str(error)}).encode(), True
        return json.dumps(answer).encode(), False

    def list_mappings(self, arn: str | None) -> dict[str, Any]:
        keys = [key for key, poller in self._pollers.items() if arn in (None, poller.arn)]
        return {"EventSourceMappings": [self._described(key) for key in keys]}

    def update_mapping(self, key: str, *, enabled: bool) -> dict[str, Any]:
        self._pollers[key].enabled = enabled
        return self._described(key)

    def _described(self, key: str) -> dict[str, Any]:
        poller = self._pollers[key]
        declared = self._template.of_type("AWS::Lambda::EventSourceMapping").values()
        scaling = {one["EventSourceArn"]: one.get("ScalingConfig", {}) for one in declared}
        return {
            "UUID": key,
            "EventSourceArn": poller.arn,
            "FunctionArn": self._template.attribute(poller.function, "Arn"),
            "BatchSize": poller.batch_size,
            "ScalingConfig": scaling.get(poller.arn, {}),
            "FunctionResponseTypes": ["ReportBatchItemFailures"] if poller.partial else [],
            "State": "Enabled" if poller.enabled else "Disabled",
        }
