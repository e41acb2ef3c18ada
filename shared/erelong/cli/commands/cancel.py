"""`erelong cancel`."""

from erelong.cli import changing
from erelong.cli.app import app
from erelong.engine.actions import Action

_HELP = """Cancel jobs, or a batch.

A waiting job never runs. A running one stops at its next checkpoint, if it has any, and is not
retried.
"""

app.command("cancel", help=_HELP)(changing.command(Action.CANCEL))
