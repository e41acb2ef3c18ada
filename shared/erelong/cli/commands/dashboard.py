"""`erelong dashboard`."""

import contextlib
import sys
from typing import Annotated

import typer

from erelong.cli.app import app
from erelong.cli.stacks import on_stack
from erelong.dashboard import PORT, opening, server
from erelong.store import backend


@app.command()
@on_stack
def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = PORT,
    browser: Annotated[bool, typer.Option(help="Open it, if run from a terminal.")] = True,
) -> None:
    """Serve the dashboard on this machine, with your own AWS credentials."""
    stack = backend.current().stack  # a wrong name or credentials fail here, not in the page
    with server(port) as serving, contextlib.suppress(KeyboardInterrupt):
        typer.echo(f"The dashboard for {stack} is at {serving.link}")
        typer.echo("Whoever has that link can act with your credentials. Ctrl+C stops it.")
        opens = browser and sys.stdout.isatty()
        with opening.in_browser(serving.link) if opens else contextlib.nullcontext():
            serving.serve_forever()
