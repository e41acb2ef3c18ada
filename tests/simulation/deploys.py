"""Releases of the application's job classes, deployed while jobs wait. Some roll out slowly."""

import functools
import types
from collections.abc import Mapping
from typing import NamedTuple

from erelong.execution import registry
from erelong.util.clock import HOUR, MINUTE, SECOND
from simulation import jobs
from simulation.feature import REMOVED


class Release:
    def __init__(self, classes):
        self.classes = classes  # for each class as first written, what it is in this release
        specs = [cls._spec for cls in classes.values()]
        self.specs = {name: spec for spec in specs for name in (spec.name, *spec.aliases)}

    def spec(self, kind):
        return self.classes[kind]._spec if kind in self.classes else None


class Deploy(NamedTuple):
    began: int
    ended: int  # until then a new process may still get the release before
    release: Release


class Deploys:
    def __init__(self, world):
        self._world, self._kernel = world, world.kernel
        self._variants = {k: v for one in world.features for k, v in one.variants.items()}
        self._first = Release({spec.cls: spec.cls for spec in jobs.SPECS})
        self.history = []
        random = world.kernel.random
        self._left, self._chance = random.choice((0, 1, 1, 3)), random.choice((0.03, 0.3))
        world.journal.on_record.append(self._react)

    def for_new_process(self):
        for deploy in reversed(self.history):
            if self._kernel.now >= deploy.ended or self._kernel.random.random() < 0.5:
                return deploy.release
        return self._first

    def live(self, since, until):
        """The releases that some process may have run between those times."""
        deploys = [Deploy(0, 0, self._first), *self.history]
        replaced = [deploy.ended + self._world.timeout for deploy in self.history]
        return [
            deploy.release
            for deploy, end in zip(deploys, [*replaced, float("inf")], strict=True)
            if deploy.began <= until and since <= end
        ]

    def deploy(self, changes=None, at_once=False):
        """`changes` gives the variant of each class that is not as first written."""
        kernel, random, classes = self._kernel, self._kernel.random, dict(self._first.classes)
        changes = changes or {k: random.choice([{}, *v]) for k, v in self._variants.items()}
        for kind, keywords in changes.items():
            kernel.note("deploy", kind.__name__, keywords)
            if keywords is REMOVED:
                del classes[kind]
            elif keywords:
                classes[kind] = _variant(kind, tuple(keywords.items()))
        rolls_for = 0 if at_once or random.random() < 0.5 else kernel.between(SECOND, 10 * MINUTE)
        kernel.note("deploy", f"over {rolls_for // SECOND}s")
        self.history.append(Deploy(kernel.now, kernel.now + rolls_for, Release(classes)))
        self._world.weather.injected["rolling deploy" if rolls_for else "deploy"] += 1
        kernel.after(rolls_for, self._world.ticks.expect_recheck)

    def _react(self, _, record):
        random = self._kernel.random
        if self._left and record.waits_for and random.random() < self._chance:
            self._left -= 1
            wait = self._kernel.between(SECOND // 10, random.choice((10 * SECOND, HOUR)))
            self._kernel.after(wait, self.deploy)


class Registry(Mapping):
    """Stands in for the registry's classes: each process has those of its own release."""

    def __init__(self, kernel):
        self._kernel = kernel

    def __getitem__(self, name):
        return self._specs()[name]

    def __iter__(self):
        return iter(self._specs())

    def __len__(self):
        return len(self._specs())

    def _specs(self):
        process = self._kernel.process
        return process.release.specs if process and process.release else {}


@functools.cache
def _variant(kind, keywords):
    with registry.staging([]):
        return types.new_class(kind.__name__, (kind,), dict(keywords))
