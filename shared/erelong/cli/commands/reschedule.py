"""`erelong reschedule`."""

from typing import Annotated

import typer

from erelong.admin import detail, queries
from erelong.cli import options, output
from erelong.cli.app import app
from erelong.cli.commands.enqueue import delay_in_seconds
from erelong.cli.stacks import on_stack
from erelong.engine.actions import WrongState
from erelong.engine.enqueue import outside
from erelong.features import rescheduling
from erelong.util import clock


@app.command()
@on_stack
def reschedule(
    job_id: Annotated[str, typer.Argument(metavar="ID", help="A waiting job's id.")],
    delay: Annotated[str | None, typer.Option(help="Seconds, or a length such as 1h30m.")] = None,
    at: Annotated[str | None, typer.Option(help="An RFC 3339 time, with its zone.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Move a waiting job to an earlier or a later time. It keeps its id."""
    due = rescheduling.due(
        delay_in_seconds(delay), None if at is None else outside.moment("--at", at)
    )
    record, refusal = rescheduling.reschedule(queries.find(job_id.strip()), due)
    if refusal:
        raise WrongState(refusal)
    if as_json:
        return output.as_json(detail.of(record, quick=True))
    return output.say(f"{record.job} {record.id} will not start before {clock.rfc3339(due)}.")
