"""`erelong dashboard`."""

import contextlib
import sys
import threading
import webbrowser
from typing import Annotated

import typer

from erelong.cli.app import app
from erelong.cli.stacks import on_stack
from erelong.dashboard import PORT, server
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
        typer.echo(f"The dashboard for {stack} is at {serving.url}. Ctrl+C stops it.")
        if browser and sys.stdout.isatty():  # on a thread, since a text browser would block
            threading.Thread(target=webbrowser.open, args=[serving.url], daemon=True).start()
        serving.serve_forever()
