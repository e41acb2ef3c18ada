"""`erelong work`."""

import os
from typing import Annotated

import typer

from erelong.cli import stacks
from erelong.cli.app import app
from erelong.cli.commands.deploy import Stage
from erelong.model import checks

Jobs = Annotated[
    str | None,
    typer.Option(help="Job packages, separated by commas. Default: ERELONG_JOBS, or the setting."),
]


@app.command()
def work(
    queues: Annotated[
        list[str] | None,
        typer.Option(
            "--queues",
            "--queue",
            "-q",
            help="Queues, the most urgent first, separated by commas. "
            "Default: high, default, low, then those that job classes name.",
        ),
    ] = None,
    jobs: Jobs = None,
    processes: Annotated[
        int, typer.Option(min=1, max=256, help="By default one a CPU, up to four.")
    ] = min(os.cpu_count() or 1, 4),
    threads: Annotated[int, typer.Option(min=1, max=1000, help="Jobs at once in a process.")] = 32,
    solo_processes: Annotated[
        int, typer.Option(min=1, max=256, help="The most processes for jobs that must run alone.")
    ] = 4,
    lease: Annotated[
        int,
        typer.Option(
            min=5,
            max=3600,
            help="Seconds that a job stays claimed by a worker that has gone quiet.",
        ),
    ] = 60,
    stage: Stage = None,
    stack: Annotated[
        str | None, typer.Option(help="The stack's name. Default: ERELONG_STACK, or the setting.")
    ] = None,
    profile: Annotated[str | None, typer.Option(help="An AWS profile.")] = None,
    region: Annotated[str | None, typer.Option(help="The stack's AWS region.")] = None,
    local: Annotated[bool, typer.Option("--local", help="The stack of `erelong dev`.")] = False,
) -> None:
    """Run jobs here instead of on Lambda, until Ctrl-C or SIGTERM."""
    from erelong.project import environment
    from erelong.project.app import find
    from erelong.worker import code
    from erelong.worker.settings import Settings
    from erelong.worker.supervisor import Supervisor

    names = ",".join(queues or ()).replace(",", " ").split()
    if queues and not names:  # an unset shell variable must not mean every queue
        raise typer.BadParameter("--queues cannot be empty.")
    named = stack or os.environ.get("ERELONG_STACK", "").strip()
    local_name = local or named == stacks.LOCAL_STACK
    project = find().locally(stage) if local_name else find().deployed_as(named, stage)
    if project.configured and not local_name:
        stack = (named or project.stack) if stack is None else stack
        region = project.settings.region if region is None else region
    os.environ.update(environment.on_this_machine(project, local=local_name))
    settings = Settings(
        jobs=",".join(code.packages(jobs, project)),
        queues=tuple(dict.fromkeys(map(checks.queue, names))),
        processes=processes,
        threads=threads,
        solo_processes=solo_processes,
        lease=lease,
    )
    with stacks.connect(stack, profile, region, local):
        raise typer.Exit(Supervisor(settings).run())
