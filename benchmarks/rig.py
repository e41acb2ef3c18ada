"""The stand-in, the two environments and the entrants' processes."""

import contextlib
import functools
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks import certificate
from benchmarks.standin import remote
from benchmarks.standin.remote import ROOT, StandIn

LATENCY = 0.010

Entrant = Callable[..., Any]  # takes the name of one of the module's functions, and its arguments


class Rig:
    def __init__(
        self, aws: StandIn, folder: Path, cleanup: contextlib.ExitStack, *, full: bool
    ) -> None:
        self.full = full  # the largest sizes and more rounds, which take twice as long in all
        self.aws, self.folder, self._cleanup = aws, folder, cleanup
        self._entrants: dict[str, Entrant] = {}

    def environment(self, **more: str) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'shared'}",
            "ERELONG_JOBS": "benchmarks.entrants.erelong_jobs",
            **self.aws.environment(),
            **more,
        }

    def python(self, module: str) -> str:
        return sys.executable if module.startswith("erelong") else str(self.peers / "bin/python")

    def entrant(self, module: str) -> Entrant:
        if module not in self._entrants:
            self._entrants[module] = self._cleanup.enter_context(self.fresh_entrant(module))
        return self._entrants[module]

    def log(self, module: str) -> Path:
        return self.folder / f"{module}.log"

    @contextlib.contextmanager
    def fresh_entrant(self, module: str) -> Iterator[Entrant]:
        read, write = os.pipe()
        command = [self.python(module), "-m", "benchmarks.entrants", module, str(write)]
        with (
            os.fdopen(read) as answers,
            self.log(module).open("a") as log,
            subprocess.Popen(
                command, env=self.environment(), stdin=subprocess.PIPE, stdout=log, pass_fds=[write]
            ) as process,
        ):
            os.close(write)

            def call(name: str, *arguments: object) -> Any:
                assert process.stdin
                process.stdin.write(json.dumps([name, arguments]).encode() + b"\n")
                process.stdin.flush()
                return json.loads(answers.readline() or sys.exit(f"{module}.{name} failed."))

            yield call

    @functools.cached_property
    def peers(self) -> Path:
        home, pins = ROOT / ".venv-peers", ROOT / "requirements/peers.txt"
        installed = home / pins.name
        if not installed.exists() or installed.read_text() != pins.read_text():
            _run(sys.executable, "-m", "venv", "--clear", home)
            _run(home / "bin/pip", "install", "-q", "-r", pins)
            installed.write_text(pins.read_text())
        return home

    @functools.cached_property
    def layer(self) -> Path:
        """The artifact that is deployed, built for this machine."""
        built = self.folder / "layer"
        options = f"ARTIFACTS_DIR={built}", f"ARCH={platform.machine()}"
        python = f"PYTHON313={sys.executable}"
        _run("make", "-s", "-C", ROOT, "-f", "shared/Makefile", "build-Library", python, *options)
        return built / "python"


@contextlib.contextmanager
def rig(*, full: bool = False) -> Iterator[Rig]:
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        aws = cleanup.enter_context(remote.started(LATENCY, certificate.create(folder)))
        yield Rig(aws, folder, cleanup, full=full)


def medians(runs: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Everyone takes a turn in each round, so that a busy moment falls on all alike."""
    results = [{name: run() for name, run in runs.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in runs}


def _run(*command: object) -> None:
    subprocess.run([str(part) for part in command], check=True, stdout=sys.stderr)
