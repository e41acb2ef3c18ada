"""`erelong generate`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from erelong.cli.app import app

generate = typer.Typer(help="Write new code.", no_args_is_help=True)
app.add_typer(generate, name="generate")


@generate.command()
def job(
    name: Annotated[str, typer.Argument(help="Such as guests_cleanup or GuestsCleanup.")],
    fields: Annotated[
        list[str] | None, typer.Argument(help="Its arguments, such as user_id:int email:str.")
    ] = None,
    queue: Annotated[str | None, typer.Option(help="Its queue, if not default.")] = None,
) -> None:
    """Write a job in the project's jobs package, and its test in tests."""
    from erelong.scaffold.job import create

    for path in create(Path.cwd(), name, fields or (), queue):
        typer.echo(f"Created {os.path.relpath(path)}")
