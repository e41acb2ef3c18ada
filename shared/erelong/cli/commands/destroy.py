"""`erelong destroy`."""

import os
from typing import Annotated

import typer

from erelong.admin import destruction
from erelong.admin.destruction import Plan
from erelong.cli import asking, output, stacks
from erelong.cli.app import app
from erelong.cli.commands.deploy import Stage


@app.command()
def destroy(
    stage: Stage = None,
    stack: Annotated[str | None, typer.Option(help="Default: the project's stack.")] = None,
    profile: Annotated[str | None, typer.Option(help="An AWS profile.")] = None,
    region: Annotated[str | None, typer.Option(help="Default: the setting, or AWS's own.")] = None,
    delete_jobs: Annotated[
        bool, typer.Option("--delete-jobs", help="Also delete the table, bucket and queues.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete a stack, after saying what is still waiting in it.

    Its jobs are kept, unless you give --delete-jobs. `erelong deploy` under the same name takes
    them up again.
    """
    if stack is None or stage is not None:
        stack, region = _from_settings(stage, stack, region)
    with stacks.connect(stack, profile, region):
        plan = destruction.plan(os.environ["ERELONG_STACK"].strip())
        _destroy(plan, delete_jobs=delete_jobs, ask=not yes)


def _from_settings(
    stage: str | None, stack: str | None, region: str | None
) -> tuple[str | None, str | None]:
    """The stack and region that `erelong deploy` would use here, if this is a project."""
    from erelong.project import app

    project = app.find() if stage is None else app.required(stage)
    if not project.configured:
        return stack, region
    named = os.environ.get("ERELONG_STACK", "").strip() if stage is None else stack
    if named and named != project.stack:
        source = "ERELONG_STACK" if stage is None else "--stack"
        raise typer.BadParameter(
            f"{source} names {named}, and the settings name {project.stack}. "
            "Choose one, with either --stack or --stage."
        )
    return project.stack, region or project.settings.region


def _destroy(plan: Plan, *, delete_jobs: bool, ask: bool) -> None:
    _describe(plan)
    kept = (
        "Its jobs are kept: `erelong deploy` takes them up again, and "
        "`erelong destroy --delete-jobs` deletes them."
    )
    if not (plan.is_deployed or delete_jobs):
        output.say(f"{plan.stack} is already deleted. {kept}")
        return
    if ask:
        fate = "delete all its jobs for good" if delete_jobs else "keep its jobs"
        asking.confirm(f"Delete {plan.stack}, and {fate}?")
    output.say("Deleting. This takes some minutes, and longer in a VPC.")
    destruction.destroy(plan, delete_jobs=delete_jobs)
    if plan.storage and delete_jobs:
        output.say(f"Deleted {plan.stack} and its jobs. SQS frees the queues' names in a minute.")
    else:
        output.say(f"Deleted {plan.stack}. {kept if plan.storage else ''}")


def _describe(plan: Plan) -> None:
    counts = [
        f"{'over ' if counted['capped'] else ''}{counted['count']:,} {state}"
        for state, counted in plan.jobs.items()
    ]
    output.say(f"Unfinished jobs in {plan.stack}: {', '.join(counts) or 'none'}.")
    if plan.long_waits:
        output.say(f"Step Functions waits to stop: {plan.long_waits:,}.")
    if plan.attachments:
        output.say("Policies to detach:")
        rows = [[one.kind, one.name, one.policy.rpartition("/")[2]] for one in plan.attachments]
        output.table(rows, indent="  ")
