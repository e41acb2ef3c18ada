"""Printing a line at the terminal for each thing that happens to a job."""

import contextlib
import logging
import re
import textwrap
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from erelong.engine import blocking, telemetry
from erelong.features.workflows.links import GATE
from erelong.local.gate import Call, Proceed
from erelong.local.stack import LocalStack
from erelong.model.record import Record
from erelong.model.states import State
from erelong.util import clock

_INDENT = " " * 10
_OWN_FRAME = re.compile(r'  File ".*/erelong/(engine|execution)/[\w/]+\.py".*\n(    .*\n)*')


def _print(text: str) -> None:
    print(f"{text}\n", end="", flush=True)  # one write, so that threads' lines stay whole


class Narrator:
    def __init__(self, write: Callable[[str], None] = _print, *, tracebacks: bool = True) -> None:
        self._write, self._tracebacks = write, tracebacks
        self._told: dict[str, Record] = {}

    def say(self, word: str, text: str, detail: str = "") -> None:
        """A line that starts with the time, and below it the lines of `detail`."""
        time = clock.to_datetime(clock.now()).astimezone()
        line = _printable(f"{time:%H:%M:%S}  {word:<9}  {text}")
        below = "\n".join(map(_printable, detail.rstrip().split("\n")))
        self._write(f"{line}\n{textwrap.indent(below, _INDENT)}" if detail else line)

    def watch(self, record: Record) -> None:
        """Print what a write to the ledger means for its job, unless it is only bookkeeping."""
        before = self._told.get(record.id)
        self._told[record.id] = record
        if record.job == GATE or (before and _step(before) == _step(record)):
            return
        if record.deleted:
            return self.say("deleted", f"{record.job} {record.id}")
        failed = record.errors and record.errors[-1:] != (before.errors[-1:] if before else ())
        error = record.errors[-1] if failed else None
        notes = [f"{record.job} {record.id}", _note(record), _first_line(str(error or ""))]
        detail = _OWN_FRAME.sub("", error.traceback) if error and self._tracebacks else ""
        return self.say(record.state, "  ".join(filter(None, notes)), detail)


@contextlib.contextmanager
def narrating(stack: LocalStack, narrator: Narrator | None = None) -> Iterator[Narrator]:
    """Print the stack's jobs and alerts, in place of Erelong's JSON log lines."""
    teller = narrator or Narrator()

    def sent(call: Call, proceed: Proceed) -> Any:
        answer = proceed()
        if call.operation == "Publish" and call.params.get("TopicArn") == stack.settings["topic"]:
            title, _, text = call.params["Message"].partition("\n")
            teller.say("ALERT", title, text.replace(f"--stack {stack.name}", "--local"))
        if call.operation == "SendRawEmail":
            teller.say("mail", f"To {stack.mail[-1]['To']}: {stack.mail[-1]['Subject']}")
        return answer

    def retold(line: logging.LogRecord) -> bool:
        if line.levelno >= logging.WARNING and not hasattr(line, "outcome"):
            trace = logging.Formatter().formatException(line.exc_info) if line.exc_info else ""
            teller.say(line.levelname.lower(), line.getMessage(), trace)
        return False

    with contextlib.ExitStack() as undo:
        handler = telemetry.logger().handlers[0]
        handler.addFilter(retold)
        undo.callback(handler.removeFilter, retold)
        stack.ledger.watchers.append(teller.watch)
        undo.callback(stack.ledger.watchers.remove, teller.watch)
        stack.gate.middleware.insert(0, sent)
        undo.callback(stack.gate.middleware.remove, sent)
        yield teller


def _step(record: Record) -> tuple[object, ...]:
    waiting = record.available_at, record.waits_for
    return record.state, record.attempts, record.deleted, waiting


def _note(record: Record) -> str:
    if record.state is State.RUNNING:
        return f"attempt {record.attempts} of {record.max_attempts}"
    if record.state is State.SUCCEEDED:
        return f"in {(record.finished_at - record.started_at) / clock.SECOND:.2f} s"
    if record.finished_at:
        return ""
    if record.waits_for:
        return blocking.reason(record)
    wait = clock.whole_seconds(record.due_at - clock.now())
    return f"in {timedelta(seconds=wait)}" if wait > 0 else f"on {record.queue}"


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


def _printable(text: str) -> str:
    """Escape control characters, since a job's name or error may hold someone's input."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
