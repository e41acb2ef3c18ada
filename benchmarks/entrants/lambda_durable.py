"""Lambda's durable SDK, with its default settings."""

import json
import time
from typing import Any

from aws_durable_execution_sdk_python import DurableContext, durable_execution

from benchmarks.entrants import work

_FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:bench:1"

_times: list[float] = []


@durable_execution
def _handler(event: dict[str, int], context: DurableContext) -> None:
    for number in range(event["count"]):
        _times.append(time.perf_counter())
        context.step(lambda _, n=number: work.answer(n), name=f"step {number}")
    _times.append(time.perf_counter())


def steps(count: int) -> list[float]:
    """When each step of one run began, and when the last one ended."""
    _times.clear()
    work.done.clear()
    run: dict[str, Any] = {"Id": "run", "Type": "EXECUTION", "Status": "STARTED"}
    run["ExecutionDetails"] = {"InputPayload": json.dumps({"count": count})}
    event = {
        "DurableExecutionArn": f"{_FUNCTION}/durable-execution/bench/run",
        "CheckpointToken": "AAAA",
        "InitialExecutionState": {"Operations": [run], "NextMarker": ""},
    }
    answer = _handler(event, work.Context())
    assert (answer["Status"], work.done) == ("SUCCEEDED", list(range(count))), answer
    return _times
