"""Long waits, as executions of the template's state machine."""

from erelong.aws.clients import call
from erelong.aws.queues import SqsQueues
from erelong.model.errors import ServiceError
from erelong.util import clock
from erelong.util.text import to_json


class StateMachine:
    def __init__(self, arn: str, queues: SqsQueues) -> None:
        self._arn, self._queues = arn, queues

    def start(self, name: str, at: int, queue: str, body: str) -> None:
        wait = {
            "v": 1,
            "at": clock.rfc3339(at),
            "queue": self._queues.url(queue),
            "body": body,
        }
        try:
            call(
                "stepfunctions",
                "start_execution",
                stateMachineArn=self._arn,
                name=name,
                input=to_json(wait),
            )
        except ServiceError as error:
            if error.code != "ExecutionAlreadyExists":
                raise
