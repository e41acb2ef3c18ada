"""`erelong enqueue`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from erelong.admin import filters, producer
from erelong.admin.jobs import Json
from erelong.cli import assignments, job_files, options, output, sending
from erelong.cli.app import app
from erelong.cli.stacks import on_stack
from erelong.engine.enqueue import outside
from erelong.model import bounds, checks
from erelong.model.errors import InvalidJob, quoted
from erelong.store import backend


@app.command()
@on_stack
def enqueue(
    job: Annotated[str | None, typer.Argument(help="The job's name.")] = None,
    arguments: Annotated[
        list[str] | None, typer.Argument(help="Each is name=value, or name:=JSON.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--file", "-f", help="JSON or JSON Lines, or - for standard input."),
    ] = None,
    delay: Annotated[str | None, typer.Option(help="Seconds, or a length such as 1h30m.")] = None,
    at: Annotated[str | None, typer.Option(help="An RFC 3339 time, with its zone.")] = None,
    queue: Annotated[str | None, typer.Option(help="In place of the class's own.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Can be repeated.")] = None,
    key: Annotated[
        str | None, typer.Option(help="With the same key, a repeat adds nothing.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check the jobs.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Enqueue a job, or a file of them.

    A file holds objects such as {"job": "Ping", "data": {}, "delay": 60}. If a job is named, it
    holds only that job's arguments. Every job is checked before any is enqueued.
    """
    if (file and arguments) or not (file or job):
        raise typer.BadParameter("Give a job's name and its arguments, or --file.")
    if key is not None:
        checks.text("--key", key, bounds.MAX_KEY_LENGTH)
    backend.current()
    given = {"job": job, "delay": delay_in_seconds(delay), "at": at, "queue": queue, "tags": tag}
    shared = {name: value for name, value in given.items() if value is not None}
    if file:
        jobs = [one for place, value in job_files.read(file) for one in _jobs(place, value, shared)]
        _many(jobs, key, dry_run, as_json)
    else:
        data = assignments.parse(arguments, field_schemas(job)) if arguments else {}
        _one({**shared, "data": data}, key, dry_run, as_json)


def _one(job: Json, key: str | None, dry_run: bool, as_json: bool) -> None:
    if dry_run:
        producer.check([job])
        return _checked(1, as_json)
    accepted = producer.enqueue(job, key)
    if as_json:
        return output.as_json(accepted)
    output.say(accepted["id"])
    return output.tell(
        f"Enqueued {job['job']}. It is {accepted['state']}."
        if accepted["created"]
        else f"Nothing was added: it matches this earlier job, which is {accepted['state']}."
    )


def _many(jobs: list[tuple[str, Any]], key: str | None, dry_run: bool, as_json: bool) -> None:
    accepted = sending.send(jobs, key, dry_run=dry_run)
    if dry_run:
        return _checked(len(jobs), as_json)
    if as_json:
        return output.as_json({"jobs": accepted})
    new = sum(one["created"] for one in accepted)
    matched = f" {len(accepted) - new:,} matched earlier ones." if new < len(accepted) else ""
    return output.say(f"Enqueued {output.jobs(new)}.{matched}")


def _checked(count: int, as_json: bool) -> None:
    if as_json:
        output.as_json({"valid": count})
    else:
        output.say(f"Would enqueue {output.jobs(count)}.")


def _jobs(place: str, value: Any, shared: Json) -> list[tuple[str, Any]]:
    """The jobs to enqueue. A job's own keys in the file override the command's options."""
    if "job" in shared:
        return [(place, {**shared, "data": value})]
    if not isinstance(value, dict):
        return [(place, value)]
    if value.keys() == {"jobs"} and isinstance(value["jobs"], list):  # as for POST /jobs/batch
        numbered = enumerate(value["jobs"], 1)
        return [job for n, one in numbered for job in _jobs(f"{place}, job {n}", one, shared)]
    if any(value.get(name) is not None for name in outside.WAITS):
        shared = {name: item for name, item in shared.items() if name not in outside.WAITS}
    return [(place, value | {name: shared[name] for name in shared if value.get(name) is None})]


def field_schemas(job: str | None) -> dict[str, Json]:
    """The schemas of a job's fields. Empty for an unknown job, which the producer refuses."""
    named = (one for one in producer.catalogue() if job in (one["name"], *one["aliases"]))
    return next((one["schema"]["properties"] for one in named), {})


def delay_in_seconds(delay: str | None) -> float | None:
    if delay is None:
        return None
    seconds = filters.seconds(delay.strip() if delay.strip()[-1:].isalpha() else f"{delay}s")
    if seconds is None:
        raise InvalidJob(f"--delay is seconds, or a length such as 1h30m, not {quoted(delay)}.")
    return seconds
