"""`erelong dev`."""

import importlib.util
from typing import Annotated, Any

import typer

from erelong.cli.app import app
from erelong.cli.commands.deploy import Stage
from erelong.cli.commands.work import Jobs
from erelong.cli.stacks import LOCAL_PORT
from erelong.model.errors import NotConfigured, quoted


def _port(help_text: str, envvar: str | None = None) -> Any:
    return typer.Option(help=help_text, min=0, max=65535, envvar=envvar)


@app.command()
def dev(
    jobs: Jobs = None,
    stage: Stage = None,
    port: Annotated[int, _port("The HTTP API's port.")] = 3000,
    aws_port: Annotated[int, _port("The AWS endpoint's port.", "ERELONG_DEV_PORT")] = LOCAL_PORT,
    dashboard_port: Annotated[
        int | None, _port("By default the port that `erelong dashboard` uses.")
    ] = None,
    parameter: Annotated[
        list[str] | None, typer.Option(help="A template parameter, as NAME=VALUE. Repeatable.")
    ] = None,
    consumer: Annotated[
        bool, typer.Option(help="Run jobs here. Turn it off to leave them to `erelong work`.")
    ] = True,
) -> None:
    """Serve the local stack on this machine, print each job's life, and reload jobs on save."""
    if importlib.util.find_spec("moto") is None:
        raise NotConfigured("`erelong dev` needs moto. Install Erelong with [dev].")
    from erelong import dashboard
    from erelong.dev import session
    from erelong.project.app import find
    from erelong.worker import code

    parameters = {}
    for name, equals, value in (pair.partition("=") for pair in parameter or ()):
        if not equals:
            raise typer.BadParameter(f"--parameter takes NAME=VALUE, not {quoted(name)}.")
        parameters[name] = value
    packages = code.packages(jobs or parameters.get("JobsPackage"), find().locally(stage))
    pages = dashboard.PORT if dashboard_port is None else dashboard_port
    ports = session.Ports(port, aws_port, pages)
    session.run(packages, ports, parameters, consumer=consumer, stage=stage)
