"""`erelong run-now`."""

from erelong.cli import changing
from erelong.cli.app import app
from erelong.engine.actions import Action

_HELP = """Cut short the wait of scheduled or retrying jobs.

Their concurrency and rate limits still apply.
"""

app.command("run-now", help=_HELP)(changing.command(Action.RUN_NOW))
