"""Each implementation of the ports, with a way to pass its time."""

import contextlib
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

from erelong.aws import clients
from erelong.local import sandbox, template
from erelong.memory.stack import MemoryStack
from erelong.model.ports import Backend
from erelong.store import backend
from erelong.testing import local_stack
from erelong.util import clock, paths
from simulation import others
from simulation.dynamodb import DynamoDB
from simulation.kernel import Kernel
from simulation.sqs import SQS
from stand_in import pointed_at


class Rig(NamedTuple):
    backend: Backend
    wait: Callable[[float], None]  # seconds
    catch_up: Callable[[], None] = lambda: None  # lets an index that lags show the latest writes


@contextlib.contextmanager
def memory():
    with sandbox.stopped_clock():
        yield Rig(MemoryStack("test").backend, clock.sleep)


@contextlib.contextmanager
def moto():
    with local_stack() as stack:

        def wait(seconds):  # `travel` would also run the consumer
            clock.sleep(seconds)
            stack.timers.fire()

        yield Rig(backend.current(), wait)


@contextlib.contextmanager
def stand_in(server):
    with pointed_at(server):
        yield Rig(backend.current(), time.sleep)


@contextlib.contextmanager
def simulation():
    """The simulation's services, with no faults."""
    kernel = Kernel(seed=0)
    source = template.Template(paths.packaged_project() / "template.yaml", "sim", {})
    calm = SimpleNamespace(strikes=lambda fault: False)
    world = mock.Mock(kernel=kernel, template=source, weather=calm)
    world.sqs = SQS(world)
    for queue in source.of_type("AWS::SQS::Queue").values():
        world.sqs.queue(queue["QueueName"]).on_visible = lambda: None

    def wait(seconds):
        ended = []
        kernel.after(clock.span(seconds), ended.append, True)
        while not ended:
            kernel.run(1)

    services = {"dynamodb": DynamoDB(world), "sqs": world.sqs, "s3": others.S3(kernel)}
    variables = {"ERELONG_STACK": "sim", "ERELONG_SETTINGS": source.attribute("Settings", "Value")}
    with (
        sandbox.environment(variables),
        mock.patch.object(clock, "now", kernel.clock),
        backend.using(None),
    ):
        clients._clients.update(services, stepfunctions=others.StepFunctions(world))
        yield Rig(backend.current(), wait, lambda: wait(1))
