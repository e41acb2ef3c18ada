"""`erelong schedule`, `unschedule` and `schedules`."""

from typing import Annotated

import typer

from erelong import scheduling
from erelong.admin import producer
from erelong.admin import schedules as views
from erelong.admin.views import as_json as plain
from erelong.cli import assignments, options, output
from erelong.cli.app import app
from erelong.cli.commands.enqueue import field_schemas
from erelong.cli.stacks import on_stack
from erelong.model.errors import JobNotFound, quoted

Key = Annotated[str, typer.Argument(help="The schedule's key, such as digest:7.")]


@app.command()
@on_stack
def schedule(
    key: Key,
    job: Annotated[str, typer.Argument(help="The job's name.")],
    cron: Annotated[str, typer.Option(help="Five fields in quotes, such as '0 9 * * *'.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(help="Each is name=value, or name:=JSON.")
    ] = None,
    tz: Annotated[str, typer.Option(help="An IANA time zone.")] = "UTC",
    until: Annotated[str | None, typer.Option(help="An RFC 3339 time, with its zone.")] = None,
    queue: Annotated[str | None, typer.Option(help="In place of the class's own.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Can be repeated.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Enqueue a job at each tick of a cron expression, in place of any schedule with this key."""
    data = assignments.parse(arguments, field_schemas(job)) if arguments else {}
    body = {"job": job, "data": data, "cron": cron, "tz": tz, "until": until, "queue": queue}
    saved = producer.schedule(views.checked_key(key), {**body, "tags": tag})
    if as_json:
        return output.as_json(saved)
    following = f"next runs at {saved['next_at']}" if saved["next_at"] else "ends before any tick"
    return output.say(f"The schedule {output.safe(key)} {following}.")


@app.command()
@on_stack
def unschedule(key: Key) -> None:
    """Remove a schedule. Its jobs that have not begun are called off."""
    if not scheduling.unschedule(key):
        raise JobNotFound(f"There is no schedule {quoted(key)}. `erelong schedules` lists them.")
    output.say(f"Removed the schedule {output.safe(key)}.")


@app.command()
@on_stack
def schedules(
    prefix: Annotated[str, typer.Argument(help="Only those whose keys start with this.")] = "",
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 100,
    as_json: options.AsJson = False,
) -> None:
    """List the schedules that were made at run time. `erelong classes` has those in the code."""
    page = views.listing(prefix, limit + 1)
    found = page.schedules
    while page.cursor and len(found) <= limit:
        page = views.listing(prefix, limit + 1 - len(found), page.cursor)
        found += page.schedules
    listed, more = [plain(one) for one in found[:limit]], len(found) > limit
    if as_json:
        return output.as_json({"schedules": listed, "more": more})
    columns = {
        "Key": "key",
        "Job": "job",
        "Cron": "cron",
        "Zone": "tz",
        "Next": "next_at",
        "Until": "until",
    }
    if listed:
        output.table([[one[name] for name in columns.values()] for one in listed], list(columns))
    if more or not listed:
        output.tell("There are more. Give a prefix, or raise --limit." if more else "No schedules.")
    return None
