"""What `cancel`, `run-now`, `redrive` and `delete` share, which is all but their help."""

from collections.abc import Callable
from typing import Annotated

import typer

from erelong.admin import bulk, filters, jobs
from erelong.admin.jobs import Json
from erelong.admin.queries import Filter
from erelong.cli import asking, mistakes, options, output
from erelong.cli.stacks import on_stack
from erelong.engine.actions import Action
from erelong.model.errors import InvalidJob
from erelong.store import backend
from erelong.util import clock

_VERBS = {
    Action.CANCEL: ("Cancel", "Cancelled"),
    Action.RUN_NOW: ("Run", "Made due"),
    Action.REDRIVE: ("Redrive", "Redrove"),
    Action.DELETE: ("Delete", "Deleted"),
}
_LISTED = 20


def command(action: Action) -> Callable[..., None]:
    @on_stack
    def change(
        ids: Annotated[list[str] | None, typer.Argument(help="Job ids.")] = None,
        state: options.InState = None,
        job: options.Job = None,
        queue: options.Queue = None,
        error: options.Error = None,
        tag: options.Tag = None,
        tenant: options.Tenant = None,
        since: options.Since = None,
        until: options.Until = None,
        everything: Annotated[bool, typer.Option("--all", help="With no id or filter.")] = False,
        dry_run: Annotated[
            bool, typer.Option("--dry-run", help="Only say what would change.")
        ] = False,
        rate: Annotated[
            float | None, typer.Option(min=0.01, help="The most jobs a second.")
        ] = None,
        yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
        as_json: options.AsJson = False,
    ) -> None:
        given = dict(
            zip(Filter._fields, (state, job, queue, error, tag, since, until, tenant), strict=True)
        )
        wanted = filters.parse(given)
        if not (ids or everything or any(given.values())):
            raise InvalidJob(
                f"Say which jobs to {action}: give ids, a filter such as --job, or --all."
            )
        if ids:
            report = _apply(action, ids, wanted, rate, dry_run=dry_run)
        else:
            report = _by_filter(action, wanted, rate, dry_run=dry_run, ask=not yes)
        if as_json:
            output.as_json({**report, "dry_run": dry_run})
        else:
            _print(action, report, dry_run=dry_run)
        if report["failed"]:
            raise typer.Exit(mistakes.FELL_SHORT)

    return change


def _by_filter(
    action: Action, wanted: Filter, rate: float | None, *, dry_run: bool, ask: bool
) -> Json:
    """Only the jobs that were counted are changed, and only if they still match."""
    if action is Action.REDRIVE:
        wanted = wanted._replace(until=min(wanted.until, clock.now()))
    with output.progress("Finding", None) as advance:
        plan = bulk.apply(action, (), wanted, dry_run=True, progress=advance)
    if not (plan["done"] or plan["skipped"]) and (near := jobs.hint(wanted, bulk.STATES[action])):
        output.tell(f"No job matches.{near}")
    if dry_run or not plan["done"]:
        return plan
    if ask:
        _confirm(action, len(plan["done"]), wanted)
    if action is Action.DELETE:
        wanted = wanted._replace(state=wanted.state or bulk.STATES[action][0])
    report = _apply(action, plan["done"], wanted, rate, dry_run=False)
    return {**report, "skipped": plan["skipped"]}


def _confirm(action: Action, count: int, wanted: Filter) -> None:
    states = wanted.state or " or ".join(bulk.STATES[action])
    question = f"{_VERBS[action][0]} {output.jobs(count)} ({states}) in {backend.current().stack}?"
    asking.confirm(question)


def _apply(
    action: Action, ids: list[str], wanted: Filter, rate: float | None, *, dry_run: bool
) -> Json:
    with output.progress(_VERBS[action][0], len(ids)) as advance:
        return bulk.apply(action, ids, wanted, dry_run=dry_run, rate=rate, progress=advance)


def _print(action: Action, report: Json, *, dry_run: bool) -> None:
    verb, past = _VERBS[action]
    done = report["done"]
    output.say(f"{f'Would {verb.lower()}' if dry_run else past} {output.jobs(len(done))}.")
    if dry_run:
        _some([[job_id] for job_id in done])
    for outcome in ("skipped", "failed"):
        if reasons := report[outcome]:
            output.say(f"{outcome.capitalize()}: {output.jobs(len(reasons))}.")
            _some([list(pair) for pair in reasons.items()])


def _some(rows: list[list[str]]) -> None:
    output.table(rows[:_LISTED], indent="  ")
    if len(rows) > _LISTED:
        output.say(f"  and {len(rows) - _LISTED:,} more, which --json lists.")
