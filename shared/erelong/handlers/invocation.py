"""A Lambda invocation as a host, and SQS events as deliveries."""

import math
import os
from collections.abc import Sequence
from typing import Any

from erelong.aws import queues
from erelong.engine.run.host import SKEW, Host
from erelong.model.ports import Delivery
from erelong.util import clock

Event = dict[str, Any]

_TO_SETTLE = 5  # seconds kept at the end for storing outcomes
_TO_START = 5  # and allowed at the start, for imports and claims


class Invocation(Host):
    def __init__(self, context: Any) -> None:
        super().__init__()
        self._context = context
        self.log = str(context.aws_request_id)
        # The local stack's context says so. Lambda's has no such attribute.
        self.shares_process = getattr(context, "shares_process", False)
        # The variable is the stack's timeout, and this function may have a longer one of its own.
        stated = float(os.environ.get("ERELONG_FUNCTION_TIMEOUT") or 0)
        timeout = max(stated, math.ceil(self._remaining()))
        self.longest_timeout = timeout - _TO_SETTLE - _TO_START
        self.usual_time = 0.9 * min(self.longest_timeout, self.time_left())

    def time_left(self) -> float:
        return self._remaining() - _TO_SETTLE

    def lease(self) -> int:
        """Lambda ends the process at the deadline, whatever its threads are doing."""
        return clock.now() + clock.span(self._remaining()) + SKEW

    def _remaining(self) -> float:
        return float(self._context.get_remaining_time_in_millis()) / 1000


def deliveries(event: Event, *, dead_letters: bool = False) -> list[Delivery]:
    return [
        queues.delivery(
            record["messageId"],
            record["body"],
            None if dead_letters else queues.short_name(record["eventSourceARN"]),
            record["receiptHandle"],
            record["attributes"],
        )
        for record in event["Records"]
    ]


def partial_response(handed_back: Sequence[Delivery]) -> Event:
    return {"batchItemFailures": [{"itemIdentifier": one.message_id} for one in handed_back]}
