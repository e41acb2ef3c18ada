"""What `cancel`, `run-now`, `redrive` and `delete` share, which is all but their help."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from erelong.admin import bulk, filters, jobs
from erelong.admin.jobs import Json
from erelong.admin.plans import STEP, Plan
from erelong.admin.queries import Filter
from erelong.cli import asking, mistakes, options, output
from erelong.cli.stacks import on_stack
from erelong.engine.actions import Action
from erelong.model.errors import InvalidJob
from erelong.store import backend
from erelong.util.text import either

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
        with output.progress("Finding", None) as advance:
            plan = Plan(action, ids or (), wanted, rate=rate, progress=advance)
        report, elsewhere = plan.preview(), "" if ids else plan.other_states()
        if elsewhere:
            output.tell(elsewhere + " Name one with --state." * (action is Action.DELETE))
        elif not (ids or plan.ids) and (near := jobs.hint(wanted, bulk.STATES[action])):
            output.tell(f"No job matches.{near}")
        if plan.ids and not dry_run:
            # Ids are exact, so only a person at a terminal is asked, and only if more jobs go.
            surprise = report["also_cancelled"]["count"] and sys.stdin.isatty()
            if not yes and (surprise or not ids):
                _confirm(plan, report, None if ids else wanted)
            report = _carry_out(plan)
        if as_json:
            output.as_json({**report, "dry_run": dry_run})
        else:
            _print(action, report, dry_run=dry_run)
        if action is Action.DELETE and tag and (elsewhere or plan.ids):
            output.tell("To remove all that has a tag, in every state, use `erelong erase`.")
        # Whoever deletes by tag or tenant must not take "0 jobs" to mean that none is left.
        remain = elsewhere and action is Action.DELETE and (tag or tenant)
        if report["failed"] or report["more"] or remain:
            raise typer.Exit(mistakes.FELL_SHORT)

    return change


def _confirm(plan: Plan, preview: Json, wanted: Filter | None) -> None:
    states = f" ({wanted.state or either(bulk.STATES[plan.action])})" if wanted else ""
    output.tell(" ".join([f"Found {plan.classes()}.", *preview["consequences"]]))
    count = output.jobs(len(plan.ids))
    asking.confirm(f"{_VERBS[plan.action][0]} {count}{states} in {backend.current().stack}?")


def _carry_out(plan: Plan) -> Json:
    try:
        with output.progress(_VERBS[plan.action][0], len(plan.ids)) as advance:
            while count := plan.step():
                advance(count)
    except KeyboardInterrupt:
        unsure = min(len(plan.ids) - plan.reached, STEP)
        output.tell(f"Interrupted. Up to {unsure} more than are reported may have been changed.")
    return plan.report()


def _print(action: Action, report: Json, *, dry_run: bool) -> None:
    verb, past = _VERBS[action]
    done = report["done"]
    output.say(f"{f'Would {verb.lower()}' if dry_run else past} {output.jobs(len(done))}.")
    if dry_run:
        _some([[job_id] for job_id in done])
    for sentence in report["consequences"]:
        output.say(sentence)
    for outcome in ("skipped", "failed"):
        if reasons := report[outcome]:
            output.say(f"{outcome.capitalize()}: {output.jobs(len(reasons))}.")
            _some([list(pair) for pair in reasons.items()])


def _some(rows: list[list[str]]) -> None:
    output.table(rows[:_LISTED], indent="  ")
    if len(rows) > _LISTED:
        output.say(f"  and {len(rows) - _LISTED:,} more, which --json lists.")
