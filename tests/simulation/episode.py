"""One seeded run: a stack built from template.yaml, some jobs, some faults, and the verdict."""

import contextlib
import functools
import io
import itertools
import logging
import os
import sys
from collections import Counter
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

from erelong.aws import clients
from erelong.engine import telemetry
from erelong.engine.run.host import SKEW
from erelong.local import template
from erelong.store import backend
from erelong.util import paths
from erelong.util.clock import SECOND
from simulation import deploys, jobs, lambdas, others, promises
from simulation.dynamodb import DynamoDB
from simulation.features import FEATURES
from simulation.journal import Journal
from simulation.kernel import Interrupter, Kernel, MainThread, Process
from simulation.liveness import liveness
from simulation.network import Client
from simulation.operators import Operators
from simulation.producers import Producers
from simulation.sqs import SQS
from simulation.ticks import Ticks
from simulation.weather import Weather

_JOBS = 80
_MOST_EVENTS = 1_000_000


class Result(NamedTuple):
    seed: int
    jobs: int  # that were accepted
    runs: int
    faults: Counter
    violations: list  # (kind, sentence)


class World:
    def __init__(self, seed, trace, only):
        self.kernel = kernel = Kernel(seed, trace)
        self.features = [jobs.CORE, *FEATURES.values()]
        self.focus = [FEATURES[only]] if only else self.features  # whose jobs are enqueued
        self.timeout = kernel.random.choice((30, 300)) * SECOND  # the consumer's
        self.template = _template(self.timeout // SECOND, kernel.random.choice((1, 10, 10)))
        self.weather, self.journal = Weather(kernel), Journal(kernel)
        self.skew = SKEW if self.weather.chances["clock skewed"] else 0
        self.logs = io.StringIO()
        self.state = {}  # for the features
        self.s3, self.deploys = others.S3(kernel), deploys.Deploys(self)
        self.dynamodb, self.sqs, self.ticks = DynamoDB(self), SQS(self), Ticks(self)
        for mapping in self.template.of_type("AWS::Lambda::EventSourceMapping").values():
            lambdas.Mapping(self, mapping)
        self.producers = Producers(self)
        Operators(self)
        self._numbers = itertools.count()

    def start(self, role, work):
        def reporting():
            try:
                work()
            except Exception as error:
                self.journal.raised(error)

        skewed = self.weather.strikes("clock skewed")
        skew = self.kernel.random.randint(-SKEW // 2, SKEW // 2) if skewed else 0
        sheltered = self.kernel.random.random() < 0.4
        process = Process(f"{role}-{next(self._numbers)}", skew, self.kernel.now, sheltered)
        process.release = self.deploys.for_new_process()
        return self.kernel.spawn(reporting, process)


def run(seed, trace=None, only=None):
    """`trace` is called with a line for everything that happens. `only` names a feature."""
    world = World(seed, trace, only)
    kernel, journal = world.kernel, world.journal
    with _installed(world), contextlib.closing(kernel):
        world.producers.plan(_JOBS)
        for feature in world.features:
            feature.start(world)
        if not kernel.run(_MOST_EVENTS):
            journal.violation("endless", "the stack never came to rest")
        own = [check for feature in world.features for check in feature.checks]
        for check in (*promises.CHECKS, liveness, *own):
            for sentence in check(world):
                journal.violation(check.__name__, sentence)
        accepted = {job_id for ticket in journal.tickets for job_id, *_ in ticket.accepted}
        faults, violations = Counter(world.weather.injected), list(journal.violations)
        return Result(seed, len(accepted), len(journal.runs), faults, violations)


@functools.cache
def _template(timeout, width):
    parameters = {"JobsPackage": "", "FunctionTimeout": timeout, "JobsAtOnce": width}
    return template.Template(paths.packaged_project() / "template.yaml", "sim", parameters)


@contextlib.contextmanager
def _installed(world):
    """Give Erelong the world's AWS, time, threads and chance."""
    kernel, handed_back = world.kernel, telemetry.handed_back
    services = {
        "dynamodb": world.dynamodb,
        "sqs": world.sqs,
        "stepfunctions": others.StepFunctions(world),
        "s3": world.s3,
        "sns": others.SNS(world),
        "ssm": others.SSM(),
    }
    replacements = {
        "simulation.jobs.world": world,
        "erelong.util.clock.now": kernel.clock,
        "erelong.util.clock.sleep": lambda seconds: kernel.block(int(seconds * SECOND)),
        "erelong.util.threads.spawn": kernel.spawn,
        "erelong.execution.interrupts.Interrupter": lambda: Interrupter(kernel),
        "erelong.engine.run.host.MainThread": lambda: MainThread(kernel),
        "erelong.util.ids.random": lambda length=32: kernel.random.randbytes(length // 2).hex(),
        "erelong.engine.run.attempt.time": SimpleNamespace(monotonic=lambda: kernel.now / SECOND),
        "erelong.engine.run.host.Host.end": lambda _: kernel.kill(kernel.process, "exit"),
        "erelong.engine.telemetry.handed_back": lambda delivery: (
            world.journal.raised(sys.exception()),
            setattr(kernel.process, "gave_up_at", kernel.now),
            handed_back(delivery),
        ),
        "erelong.engine.windows._sequence": itertools.count(),
        # Reading empty shards of the index would be half of the run.
        "erelong.model.document.SHARDS": 4,
        "erelong.store.index.SHARDS": 4,
        "erelong.execution.registry._specs": deploys.Registry(kernel),
    }
    for feature in world.features:
        replacements |= {name: kernel.random.choice(v) for name, v in feature.constants.items()}
    variables = world.template.properties("Consumer")["Environment"]["Variables"]
    fakes = {name: Client(world, service) for name, service in services.items()}
    with contextlib.ExitStack() as stack:
        for patch in (
            *(mock.patch(*replacement) for replacement in replacements.items()),
            mock.patch.dict(os.environ, {name: str(value) for name, value in variables.items()}),
            mock.patch.object(logging.root, "handlers", [logging.StreamHandler(world.logs)]),
            contextlib.redirect_stdout(world.logs),
            backend.using(None),
        ):
            stack.enter_context(patch)
        clients._clients.update(fakes)
        yield
