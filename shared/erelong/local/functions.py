"""Invoking the template's functions in this process, as Lambda would."""

import contextvars
import functools
import importlib.util
import json
import logging
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from erelong.local import gate, loops, sandbox
from erelong.local.refusals import LAMBDA_PAYLOAD, size
from erelong.local.template import Template
from erelong.model.directives import ProcessEnded
from erelong.project import app
from erelong.project.synth import APP
from erelong.util import clock


class Context:
    shares_process = True  # so a handler that must end its process raises ProcessEnded instead

    def __init__(self, name: str, arn: str, properties: dict[str, Any]) -> None:
        self.function_name, self.invoked_function_arn = name, arn
        self.function_version = "$LATEST"
        self.memory_limit_in_mb = int(properties.get("MemorySize", 128))
        self.aws_request_id = str(uuid.uuid4())
        self.log_group_name = properties.get("LoggingConfig", {}).get("LogGroup", "")
        self.log_stream_name = "local"
        self._timeout = int(properties.get("Timeout", 3))
        self._began = time.monotonic(), clock.now()

    def get_remaining_time_in_millis(self) -> int:
        """Time passes for real, and also when a job moves the clock."""
        real, moved = (
            time.monotonic() - self._began[0],
            (clock.now() - self._began[1]) / clock.SECOND,
        )
        return max(int((self._timeout - max(real, moved)) * 1000), 0)


class FunctionFailed(Exception):
    """The handler raised, or its process ended."""


class PayloadTooLarge(FunctionFailed):
    """The event is more than Lambda takes, so the handler was not called."""


def payload_size(value: object) -> int:
    return size(json.dumps(value, ensure_ascii=False))


class Functions:
    def __init__(self, template: Template) -> None:
        self._template = template
        self.properties = template.of_type("AWS::Serverless::Function")
        self.loops = loops.Loops(self.properties)

    def named(self, name_or_arn: str) -> str:
        """A function's logical id."""
        known = self._template.attribute
        return next(f for f in self.properties if name_or_arn in (known(f), known(f, "Arn")))

    def triggers(self, *kinds: str) -> list[tuple[str, dict[str, Any]]]:
        """The SAM events of these types, each with its function."""
        return [
            (name, event.get("Properties", {}))
            for name, function in self.properties.items()
            for event in function.get("Events", {}).values()
            if event["Type"] in kinds
        ]

    def variables(self, name: str) -> dict[str, str]:
        given = self.properties[name].get("Environment", {}).get("Variables", {})
        return {key: str(value) for key, value in given.items()}

    def invoke(self, name: str, event: dict[str, Any]) -> Any:
        if payload_size(event) > LAMBDA_PAYLOAD:
            raise PayloadTooLarge(f"The event for {name} is larger than 6 MiB.")
        messages = [record.get("messageId", "") for record in event.get("Records", ())]
        if (hops := self.loops.next_hop(name, messages)) is None:
            raise FunctionFailed(f"Lambda stopped a recursive loop through {name}.")
        # In a fresh context, so that the caller's job, context and event loop do not leak in.
        context = contextvars.Context()
        context.run(loops.lineage.set, hops)
        return context.run(self._invoke, name, event)

    def _invoke(self, name: str, event: dict[str, Any]) -> Any:
        function, known = self.properties[name], self._template.attribute
        gate.caller.set(name)
        with sandbox.environment(self.variables(name)):
            handler = _handler(self._template.path.parent, function["CodeUri"], function["Handler"])
            try:
                answer = handler(event, Context(known(name), known(name, "Arn"), function))
                if payload_size(answer) > LAMBDA_PAYLOAD:
                    raise ValueError("The response is larger than Lambda's 6 MiB.")
                return answer
            except ProcessEnded as error:
                raise FunctionFailed(f"{name}'s process ended.") from error
            except (Exception, SystemExit) as error:
                logging.getLogger("erelong.local").exception("%s failed", name)
                raise FunctionFailed(f"{name} raised {error!r}.") from error


@functools.cache
def _handler(top: Path, code: str, name: str) -> Callable[[dict[str, Any], Context], Any]:
    module_name, _, function = name.rpartition(".")
    if module_name.startswith("erelong."):  # it is in the layer
        return getattr(importlib.import_module(module_name), function)  # type: ignore[no-any-return]
    folder = app.find(top).source if code == APP else top / code
    path = folder / f"{module_name.replace('.', '/')}.py"
    spec = importlib.util.spec_from_file_location(f"erelong_local_{module_name}", path)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    with mock.patch.object(sys, "path", [str(folder), *sys.path]):
        spec.loader.exec_module(module)
    handler: Callable[[dict[str, Any], Context], Any] = getattr(module, function)
    return handler
