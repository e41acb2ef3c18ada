"""`erelong jobs`."""

from typing import Annotated

import typer

from erelong.admin import causes, filters
from erelong.admin.jobs import Json, hint, listing
from erelong.admin.queries import Filter
from erelong.cli import options, output
from erelong.cli.app import app
from erelong.cli.stacks import on_stack
from erelong.model.states import State

_PAGE = 500
_EMPTY_PAGES = 5  # before a search for something rare stops, and offers its cursor


@app.command()
@on_stack
def jobs(
    state: options.InState = None,
    job: options.Job = None,
    queue: options.Queue = None,
    error: options.Error = None,
    tag: options.Tag = None,
    tenant: options.Tenant = None,
    since: options.Since = None,
    until: options.Until = None,
    by_cause: Annotated[bool, typer.Option("--by-cause", help="Group the dead jobs.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most jobs to list.")] = 50,
    cursor: Annotated[str, typer.Option(help="Go on from an earlier listing.")] = "",
    as_json: options.AsJson = False,
) -> None:
    """List jobs, or group the dead ones by cause.

    The latest come first. With a waiting --state the soonest do, and with --tag the newest.
    """
    given = (state, job, queue, error, tag, since, until, tenant)
    wanted = filters.parse(dict(zip(Filter._fields, given, strict=True)))
    if by_cause and (wanted.state not in (None, State.DEAD) or tag or cursor):
        raise typer.BadParameter("--by-cause takes no --tag, --cursor or --state but dead.")
    found = causes.dead_causes(wanted) if by_cause else _collected(wanted, limit, cursor)
    (output.as_json if as_json else _print_causes if by_cause else _print_jobs)(found)
    nothing = not found["causes" if by_cause else "jobs"]
    if nothing and (near := hint(wanted, [State.DEAD if by_cause else wanted.state])):
        output.tell(near.strip())


def _collected(wanted: Filter, limit: int, cursor: str) -> Json:
    found: list[Json] = []
    empty = 0
    while True:
        page = listing(wanted, min(limit - len(found), _PAGE), cursor)
        found += page["jobs"]
        cursor, empty = page["cursor"], empty + (not page["jobs"])
        if not cursor or len(found) == limit or empty == _EMPTY_PAGES:
            return {"jobs": found, "cursor": cursor}


def _print_jobs(page: Json) -> None:
    if page["jobs"]:
        header = ("ID", "JOB", "QUEUE", "STATE", "ATTEMPTS", "WHEN", "NOTE")
        output.table(list(map(_row, page["jobs"])), header)
    else:
        output.say("No job matches so far." if page["cursor"] else "No job matches.")
    if page["cursor"]:
        output.tell(f"There may be more. To go on, add --cursor {page['cursor']}")


def _row(job: Json) -> list[object]:
    started = job["state"] == State.RUNNING and job["started_at"]
    when = output.relative(job["finished_at"] or started or job["available_at"])
    waits = job["state"] == State.SCHEDULED and (job["note"] or "").startswith("waits for")
    if waits and when.endswith(" ago"):  # its own time has passed, and says nothing of its start
        when = ""
    attempts = f"{job['attempts']}/{job['max_attempts']}" if job["max_attempts"] else ""
    error = job["error"] if job["state"] != State.SUCCEEDED else None
    notes = (job["note"], error and f"{error['type']}: {_brief(error['message'])}")
    note = "; ".join(filter(None, notes))
    return [job["id"], job["job"], job["queue"], job["state"], attempts, when, note]


def _print_causes(found: Json) -> None:
    rows = [
        [
            f"{cause['count']:,}{'+' * found['capped']}",
            cause["job"],
            cause["error"],
            output.relative(cause["last_at"]),
            cause["latest_id"],
            _brief(cause["message"]),
        ]
        for cause in found["causes"]
    ]
    if rows:
        output.table(rows, ("DEAD", "JOB", "ERROR", "LATEST", "LATEST ID", "LATEST MESSAGE"))
    else:
        output.say("No dead job matches so far." if found["capped"] else "No dead job matches.")
    if found["capped"]:
        output.tell(
            f"Only the latest {found['examined']:,} deaths were counted. "
            f"For the ones before, add --until {found['earliest_at']}"
        )


def _brief(message: str) -> str:
    line = " ".join(message.split())
    return line if len(line) <= 60 else f"{line[:59]}…"
