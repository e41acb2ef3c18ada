"""`erelong init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from erelong.cli.app import app


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="A Python project, or a new folder.")] = Path(),
) -> None:
    """Add Erelong's settings to a project's pyproject.toml, or write a new project."""
    from erelong.scaffold import existing, project

    if not existing.is_project(folder):
        stack = project.create(folder)
        typer.echo(f"Created {folder}, whose stack is {stack}. Next:\n")
        typer.echo(f"  cd {shlex.quote(str(folder))}\n  make demo\n  make test")
    elif added := existing.add_settings(folder):
        typer.echo(f"Added to {folder / 'pyproject.toml'}:\n\n{added}\nNext:\n")
        typer.echo("  erelong generate job NAME\n  erelong dev\n  erelong deploy")
    else:
        typer.echo(f"{folder / 'pyproject.toml'} has Erelong's settings already.")
