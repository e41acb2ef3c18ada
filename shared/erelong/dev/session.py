"""One run of `erelong dev`, from its first line to Ctrl-C."""

import contextlib
import logging
import os
import shlex
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, NoReturn

from erelong import dashboard
from erelong.admin import loopback
from erelong.dev import endpoint
from erelong.dev.driver import Driver
from erelong.dev.narrator import Narrator, narrating
from erelong.dev.reloader import Reloader
from erelong.local.stack import LocalStack, local_stack
from erelong.model.errors import ErelongError
from erelong.project import app
from erelong.util import main_thread, threads

_STEP = 0.02  # seconds
_STEPS_BETWEEN_LOOKS_AT_FILES = 15


class Ports(NamedTuple):
    api: int
    aws: int
    dashboard: int


def run(
    packages: list[str],
    ports: Ports,
    parameters: Mapping[str, str],
    *,
    consumer: bool,
    stage: str | None = None,
) -> NoReturn:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    with contextlib.ExitStack() as opened:
        given = {**parameters, "JobsPackage": ""}  # the reloader imports them, not the functions
        stack = opened.enter_context(
            local_stack(cron=True, real_time=True, parameters=given, stage=stage)
        )
        narrator = opened.enter_context(narrating(stack))
        if not consumer:
            stack.pollers[:] = [stack.poller(None)]
        with _else_choose("--port"):
            api = loopback.Server(
                ports.api, lambda r: stack.request(r.method, r.target, r.body, r.headers)
            )
        with _else_choose("--aws-port"):
            variables = opened.enter_context(endpoint.serving(stack, ports.aws))
        with _else_choose("--dashboard-port"):
            pages = dashboard.server(ports.dashboard)
        reloader = Reloader(packages, narrator)
        reloader.start()
        _show_logs(narrator)
        for server in (api, pages):
            opened.enter_context(loopback.running(server))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os._exit(0))
        print(_welcome(api.url, pages.link, variables))
        # Exit without cleaning up: a job still running after moto stopped would call real AWS.
        try:
            main = main_thread.for_all_batches = main_thread.MainThread()
            main.lend(lambda: _drive(stack, reloader, main))
        finally:
            traceback.print_exc()
            os._exit(1)


def _drive(stack: LocalStack, reloader: Reloader, main: main_thread.MainThread) -> NoReturn:
    """Deliver messages and reload code by turns, so that no batch starts during a reload."""
    driver = Driver(stack)
    while True:
        for _ in range(_STEPS_BETWEEN_LOOKS_AT_FILES):
            driver.step()
            time.sleep(_STEP)
        # What a module opens as it is imported may work only on the thread that imported it.
        if (main.reserve(alone=True) or threads.here)(reloader.check).result():
            driver.tick_soon()


@contextlib.contextmanager
def _else_choose(option: str) -> Iterator[None]:
    try:
        yield
    except ErelongError as error:
        raise ErelongError(
            f"{error} If `erelong dev` is running already, stop it. Or give {option}."
        ) from None


def _show_logs(narrator: Narrator) -> None:
    """Print the application's log lines, unless it has set up logging itself."""

    class Narrated(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            first, _, rest = self.format(record).partition("\n")
            narrator.say(record.levelname.lower(), f"{record.name}: {first}", rest)

    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[Narrated()])
    for chatty in ("botocore", "moto", "responses"):
        logging.getLogger(chatty).setLevel(logging.WARNING)


def _welcome(api: str, pages: str, variables: Mapping[str, str]) -> str:
    project = app.find()
    source = project.source if project.configured else Path("functions").resolve()
    if source.is_dir():  # so that the app can import the jobs
        variables = {**variables, "PYTHONPATH": shlex.quote(str(source))}
    exports = "\n".join(f"  export {name}={value}" for name, value in variables.items())
    return f"""
  HTTP API   {api}/jobs
  Dashboard  {pages}

To enqueue from your own app, start it with these. The CLI needs only --local.

{exports}

Jobs are kept in memory until Ctrl-C. Saving a job's file reloads it.
"""
