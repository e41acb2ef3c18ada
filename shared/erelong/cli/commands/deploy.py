"""`erelong deploy`, and its halves `synth` and `build`."""

from typing import TYPE_CHECKING, Annotated

import typer

from erelong.admin import storage
from erelong.cli import output, reports, stacks
from erelong.cli.app import app

if TYPE_CHECKING:
    from erelong.deploy.build import Built
    from erelong.project.app import Project

Stage = Annotated[
    str | None, typer.Option(help="A stage in the project's settings.", envvar="ERELONG_STAGE")
]


@app.command()
def synth(stage: Stage = None) -> None:
    """Print the template, with the project's settings applied."""
    from erelong.project import app, documents, synth

    project = app.find()
    if stage is not None or project.template.parent != project.root:
        project = app.required(stage)
    typer.echo(documents.dump(synth.template(project)), nl=False)


@app.command()
def build(stage: Stage = None) -> None:
    """Build the application and its dependencies for Lambda, in .erelong/build."""
    from erelong.project import app

    _build(app.required(stage))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def deploy(
    context: typer.Context,
    stage: Stage = None,
    profile: Annotated[str | None, typer.Option(help="An AWS profile.")] = None,
    region: Annotated[str | None, typer.Option(help="Default: the setting, or AWS's own.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask about the changes.")] = False,
) -> None:
    """Build the project and deploy it. Any other options go to `sam deploy`."""
    from erelong.deploy import account, sam
    from erelong.project import app, synth

    project = app.required(stage)
    document = synth.template(project)
    with stacks.connect(project.stack, profile, region or project.settings.region):
        sam.check(project, document, context.args)
        reports.report(account.check(project, document), as_json=False)
        built = _build(account.keeping_alert_email(project))
        if storage.adopt(project.stack):
            output.say(f"Took up the jobs that `erelong destroy` kept of {project.stack}.")
        sam.deploy(project.stack, built.template, context.args, confirm=not yes)
    output.say(f"To prove the stack, run `erelong smoke --stack {project.stack}`.")


def _build(project: "Project") -> "Built":
    from erelong.deploy.build import build

    output.say(f"Building {project.stack}.")
    built = build(project)
    output.say(f"Built {built.template}\nIt takes {built.summary()}")
    return built
