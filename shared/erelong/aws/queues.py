"""The stack's SQS queues."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from erelong.aws.clients import call
from erelong.model import bounds
from erelong.model.errors import ServiceError
from erelong.model.ports import Delivery, Outgoing
from erelong.util import clock, threads
from erelong.util.chunks import chunks

_BATCH = 10
_SEND_TRIES = 8  # over three seconds, to outlast a blip
_MISSING = ("AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist")
_LONGEST_HIDE = 11 * 3600  # SQS allows 12 hours from the receive


def full_name(stack: str, queue: str | None) -> str:
    # A stack's name cannot hold an underscore, so `stack_*` in a policy is this stack's alone.
    return f"{stack}-dead-letters" if queue is None else f"{stack}_{queue}"


def short_name(name_or_arn: str) -> str:
    return name_or_arn.partition("_")[2] or "default"


class SqsQueues:
    def __init__(self, stack: str) -> None:
        self._stack = stack
        self._urls: dict[str | None, str] = {}

    def url(self, queue: str | None) -> str:
        if queue not in self._urls:
            answer = call("sqs", "get_queue_url", QueueName=full_name(self._stack, queue))
            self._urls[queue] = answer["QueueUrl"]
        return self._urls[queue]

    def exists(self, queue: str) -> bool:
        try:
            return len(full_name(self._stack, queue)) <= 80 and bool(self.url(queue))
        except ServiceError as error:
            if error.code in _MISSING:
                return False
            raise

    def send(self, queue: str | None, messages: Sequence[Outgoing]) -> dict[int, ServiceError]:
        failures = threads.each(lambda batch: self._send(queue, batch), _batches(messages))
        return {int(index): error for failed in failures for index, error in failed.items()}

    def receive(self, queue: str | None, most: int, hide: int, wait: int) -> list[Delivery]:
        answer = self._call(
            "receive_message",
            queue,
            MaxNumberOfMessages=min(most, _BATCH),
            VisibilityTimeout=hide,
            WaitTimeSeconds=wait,
            MessageSystemAttributeNames=["DeadLetterQueueSourceArn", "SentTimestamp"],
        )
        return [
            delivery(m["MessageId"], m["Body"], queue, m["ReceiptHandle"], m.get("Attributes", {}))
            for m in answer.get("Messages", [])
        ]

    def hide(self, delivery: Delivery, seconds: int) -> None:
        self._call(
            "change_message_visibility",
            delivery.queue,
            ReceiptHandle=delivery.receipt,
            VisibilityTimeout=min(seconds, _LONGEST_HIDE),
        )

    def delete(self, deliveries: Sequence[Delivery]) -> None:
        """A message that SQS fails to delete is delivered again, which is harmless."""
        for queue, same in groupby(deliveries, attrgetter("queue")):
            for batch in chunks(list(same), _BATCH):
                entries = [{"Id": str(n), "ReceiptHandle": d.receipt} for n, d in enumerate(batch)]
                self._call("delete_message_batch", queue, Entries=entries)

    def depth(self, queue: str | None) -> tuple[int, int, int]:
        names = [f"ApproximateNumberOfMessages{kind}" for kind in ("", "NotVisible", "Delayed")]
        found = self._call("get_queue_attributes", queue, AttributeNames=names)["Attributes"]
        ready, in_flight, delayed = (int(found[name]) for name in names)
        return ready, in_flight, delayed

    def _send(self, queue: str | None, batch: dict[str, Outgoing]) -> dict[str, ServiceError]:
        try:
            if len(batch) == 1:
                self._call("send_message", queue, **_entry(*batch.values()))
                return {}
            for tries in range(_SEND_TRIES):
                entries = [{"Id": index, **_entry(message)} for index, message in batch.items()]
                failed = self._call("send_message_batch", queue, Entries=entries).get("Failed")
                if not failed:
                    return {}
                batch = {entry["Id"]: batch[entry["Id"]] for entry in failed}
                if tries == _SEND_TRIES - 1 or all(entry.get("SenderFault") for entry in failed):
                    break
                clock.back_off(0.025 * 2**tries)
            raise ServiceError(f"SQS refused a message: {failed[0].get('Code')}")
        except ServiceError as error:
            return dict.fromkeys(batch, error)

    def _call(self, operation: str, queue: str | None, **params: Any) -> Any:
        return call("sqs", operation, QueueUrl=self.url(queue), **params)


def delivery(
    message_id: str, body: str, queue: str | None, receipt: str, attributes: dict[str, str]
) -> Delivery:
    source = attributes.get("DeadLetterQueueSourceArn")
    origin = short_name(source) if source else None
    sent = attributes.get("SentTimestamp")  # in whole milliseconds, so it is rounded up here
    return Delivery(message_id, body, queue, receipt, origin, (int(sent) + 1) * 1000 if sent else 0)


def _entry(message: Outgoing) -> dict[str, object]:
    entry: dict[str, object] = {"MessageBody": message.body}
    if message.delay:
        entry["DelaySeconds"] = message.delay
    if message.tenant:
        entry["MessageGroupId"] = message.tenant
    return entry


def _batches(messages: Sequence[Outgoing]) -> Iterator[dict[str, Outgoing]]:
    batch: dict[str, Outgoing] = {}
    size = 0
    for index, message in enumerate(messages):
        length = len(message.body.encode())
        if batch and (len(batch) == _BATCH or size + length > bounds.MIB):
            yield batch
            batch, size = {}, 0
        batch[str(index)] = message
        size += length
    if batch:
        yield batch
