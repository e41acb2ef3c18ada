"""`erelong erase`."""

from dataclasses import asdict
from typing import Annotated

import typer

from erelong.admin import erasing, jobs
from erelong.admin.erasing import Erased
from erelong.admin.fallout import counted
from erelong.admin.queries import Filter
from erelong.cli import asking, options, output
from erelong.cli.app import app
from erelong.cli.stacks import on_stack
from erelong.model.errors import quoted
from erelong.store import backend


@app.command()
@on_stack
def erase(
    tag: Annotated[str, typer.Option(help="The tag that names the person.", metavar="NAME")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Erase the jobs and schedules that have a tag, in every state, for good."""
    with output.progress("Finding", None) as advance:
        report = erasing.preview(tag, advance)
    if not (yes or dry_run):
        for sentence in report.also_cancelled.sentences(past=False):
            output.tell(sentence)
        where = f"{quoted(tag)} in {backend.current().stack}"
        asking.confirm(f"Erase all that has the tag {where}, now {_count(report)}?")
    if not dry_run:
        with output.progress("Erasing", None) as advance:
            report = erasing.erase(tag, advance, report)
    if as_json:
        output.as_json({**asdict(report), "dry_run": dry_run})
    else:
        _print(report, dry_run=dry_run)
    if not (report.jobs or report.schedules):
        output.tell(f"No job has the tag {quoted(tag)}.{jobs.hint(Filter(tag=tag), [None])}")


def _count(report: Erased) -> str:
    schedules = f" and {counted(len(report.schedules), 'schedule')}" if report.schedules else ""
    return output.jobs(len(report.jobs)) + schedules


def _print(report: Erased, *, dry_run: bool) -> None:
    output.say(f"{'Would erase' if dry_run else 'Erased'} {_count(report)}.")
    for sentence in report.also_cancelled.sentences(past=not dry_run):
        output.say(sentence)
    if report.running:
        output.say(
            f"Still running: {output.jobs(len(report.running))}. Erelong stores no more of an "
            "erased job, but its own code goes on until it ends or comes to a step."
        )
    output.say("Erasing cannot reach:")
    for place in report.out_of_reach:
        output.say(f"- {place}", "  ")
