"""Queues that keep no order, and deliver a message twice, early, late or never."""

import itertools
from dataclasses import dataclass, replace

from erelong.util.clock import DAY, HOUR, SECOND
from simulation.network import Refusal


@dataclass(eq=False)
class Message:
    id: str
    body: str
    sent_at: int
    foreign: bool = False  # never lost, since no record could stand in for it
    source: str = ""
    receives: int = 0
    turn: int = 0  # a timer that names an earlier turn is stale


class Queue:
    def __init__(self, world, arn, properties):
        self._world, self._kernel = world, world.kernel
        self.arn, self.name = arn, properties["QueueName"]
        self.visibility = int(properties["VisibilityTimeout"]) * SECOND
        self._retention = int(properties["MessageRetentionPeriod"]) * SECOND
        self._redrive = properties.get("RedrivePolicy")
        self.messages, self.visible = {}, {}  # ordered sets
        self.on_visible = None
        self.backlog = 0  # how long each message waits, as if other work were always ahead of it

    def add(self, message, delay):
        self.messages[message] = None
        self.hide(message, delay)

    def hide(self, message, wait):
        message.turn += 1
        self.visible.pop(message, None)
        self._kernel.after(wait, self._show, message, message.turn)

    def remove(self, message):
        self.messages.pop(message, None)
        self.visible.pop(message, None)

    def purge(self):
        for message in [message for message in self.messages if not message.foreign]:
            self.remove(message)

    def receive(self, most, hide):
        kernel, batch = self._kernel, {}
        for message in kernel.random.sample(list(self.visible), min(most, len(self.visible))):
            if kernel.now - message.sent_at > self._retention:
                self.remove(message)
            elif self._redrive and message.receives >= int(self._redrive["maxReceiveCount"]):
                kernel.note("dead-lettered", message.body[:150])
                self.remove(message)
                target = self._world.sqs.queue(self._redrive["deadLetterTargetArn"])
                target.add(replace(message, source=self.arn), 0)
            elif batch.setdefault(message.id, message) is message:
                message.receives += 1
                self.hide(message, hide)
        return list(batch.values())

    def _show(self, message, turn):
        if message.turn == turn and message in self.messages:
            self.visible[message] = None
            self.on_visible()


class SQS:
    def __init__(self, world):
        self._world, self._kernel = world, world.kernel
        self._numbers, self._receipts = itertools.count(), {}
        self._queues = {
            properties["QueueName"]: Queue(world, world.template.attribute(name, "Arn"), properties)
            for name, properties in world.template.of_type("AWS::SQS::Queue").items()
        }

    def queue(self, name_or_arn):
        return self._queues[name_or_arn.rpartition(":")[2]]

    def receive(self, queue, most, hide):
        """Each message, with the fields that a receiver sees."""
        for message in queue.receive(most, hide):
            receipt = str(next(self._numbers))
            self._receipts[receipt] = message
            attributes = {"DeadLetterQueueSourceArn": message.source} if message.source else {}
            attributes["SentTimestamp"] = str(message.sent_at // 1000)
            fields = {"MessageId": message.id, "Body": message.body, "Attributes": attributes}
            yield message, {**fields, "ReceiptHandle": receipt}

    def get_queue_url(self, QueueName):
        if QueueName not in self._queues:
            raise Refusal("QueueDoesNotExist")
        return {"QueueUrl": self.queue(QueueName).name}

    def send_message(self, QueueUrl, MessageBody, DelaySeconds=0, MessageGroupId="", foreign=False):
        kernel, strikes, queue = self._kernel, self._world.weather.strikes, self.queue(QueueUrl)
        if not 0 <= DelaySeconds <= 900:
            raise Refusal("InvalidParameterValue")
        kernel.note("send", QueueUrl, f"+{DelaySeconds}s", MessageBody[:150])
        self._world.journal.sent(MessageBody, MessageGroupId)
        message = Message(f"message-{next(self._numbers)}", MessageBody, kernel.now, foreign)
        delay = 0 if DelaySeconds and strikes("message early") else DelaySeconds * SECOND
        if queue.backlog:
            self._world.weather.injected["message behind a backlog"] += 1
            delay += queue.backlog
            self._world.journal.backlogs.append(
                (kernel.now + delay - queue.backlog, kernel.now + delay)
            )
        if strikes("message late"):
            delay += kernel.between(SECOND, 2 * HOUR)
        if foreign or not strikes("message lost"):
            queue.add(message, delay)
        if strikes("message duplicated"):
            longest = kernel.random.choice((SECOND, SECOND, HOUR, 14 * DAY))
            queue.add(replace(message), delay + kernel.between(1000, longest))
        if strikes("queue purged"):
            kernel.after(kernel.between(1000, HOUR), queue.purge)
        return {"MessageId": message.id}

    def send_message_batch(self, QueueUrl, Entries):
        failed = []
        for entry in map(dict, Entries):
            entry_id = entry.pop("Id")
            if self._world.weather.strikes("batch entry refused"):
                failed.append({"Id": entry_id, "Code": "InternalError", "SenderFault": False})
            else:
                self.send_message(QueueUrl, **entry)
        return {"Failed": failed}

    def receive_message(self, QueueUrl, MaxNumberOfMessages, VisibilityTimeout, **_):
        found = self.receive(self.queue(QueueUrl), MaxNumberOfMessages, VisibilityTimeout * SECOND)
        return {"Messages": [fields for _, fields in found]}

    def change_message_visibility(self, QueueUrl, ReceiptHandle, VisibilityTimeout):
        self.queue(QueueUrl).hide(self._receipts[ReceiptHandle], VisibilityTimeout * SECOND)

    def delete_message_batch(self, QueueUrl, Entries):
        for entry in Entries:
            if not self._world.weather.strikes("acknowledgement lost"):
                message = self._receipts[entry["ReceiptHandle"]]
                self._world.journal.acknowledged(message.body)
                self.queue(QueueUrl).remove(message)
        return {}

    def get_queue_attributes(self, QueueUrl, AttributeNames):
        queue = self.queue(QueueUrl)
        hidden = [message for message in queue.messages if message not in queue.visible]
        in_flight = sum(message.receives > 0 for message in hidden)
        counts = {
            "ApproximateNumberOfMessages": len(queue.visible),
            "ApproximateNumberOfMessagesNotVisible": in_flight,
            "ApproximateNumberOfMessagesDelayed": len(hidden) - in_flight,
        }
        return {"Attributes": {name: counts.get(name, 0) for name in AttributeNames}}
