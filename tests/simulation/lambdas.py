"""Lambda: each invocation is a process with a deadline, and a mapping feeds it from a queue."""

import importlib
from types import SimpleNamespace

from erelong.util.clock import MINUTE, SECOND


def invoke(world, function, event, returned, ended=lambda: None):
    """Calls `returned(reply)` if the handler returns, and `ended()` however it ends."""
    kernel, properties = world.kernel, world.template.properties(function)
    module, _, name = properties["Handler"].partition(".")
    handler = getattr(importlib.import_module(f"erelong.handlers.{module}"), name)
    deadline = kernel.now + int(properties["Timeout"]) * SECOND

    def run():
        context = SimpleNamespace(
            aws_request_id=kernel.process.name,
            get_remaining_time_in_millis=lambda: (deadline - kernel.now) // 1000,
        )
        try:
            returned(handler(event, context))
        except Exception as error:
            world.journal.raised(error)
        ended()

    def time_up():
        # The threads of a handler that has returned run on, as they would in a reused sandbox.
        if not thread.done:
            kernel.kill(thread.process, "deadline")
            ended()

    thread = world.start(module, run)
    kernel.after(deadline - kernel.now, time_up)


class Mapping:
    def __init__(self, world, properties):
        self._world, self._properties = world, properties
        self._function = next(
            name
            for name in world.template.of_type("AWS::Serverless::Function")
            if world.template.attribute(name) == properties["FunctionName"]
        )
        self._queue = world.sqs.queue(properties["EventSourceArn"])
        self._queue.on_visible = self._look_soon
        if self._function == "Consumer" and world.kernel.random.random() < 0.08:
            self._queue.backlog = 20 * MINUTE
        self._free = int(properties["ScalingConfig"]["MaximumConcurrency"])
        self._looking = False

    def _look_soon(self):
        if self._queue.visible and self._free and not self._looking:
            self._looking = True
            self._world.kernel.after(self._world.kernel.between(500, 100_000), self._poll)

    def _poll(self):
        world, queue, size = self._world, self._queue, int(self._properties["BatchSize"])
        most = world.kernel.random.choice((size, size, world.kernel.random.randint(1, size)))
        batch = list(world.sqs.receive(queue, most, queue.visibility))

        def acknowledge(reply):
            kept = {item["itemIdentifier"] for item in reply["batchItemFailures"]}
            done = [fields for message, fields in batch if message.id not in kept]
            world.sqs.delete_message_batch(queue.name, done)

        if batch and not world.weather.strikes("delivery throttled"):
            self._free -= 1
            event = {"Records": [self._record(fields) for _, fields in batch]}
            invoke(world, self._function, event, acknowledge, self._ended)
        self._looking = False
        self._look_soon()

    def _ended(self):
        self._free += 1
        self._look_soon()

    def _record(self, fields):
        record = {name[0].lower() + name[1:]: value for name, value in fields.items()}
        return {**record, "eventSourceARN": self._queue.arn}
