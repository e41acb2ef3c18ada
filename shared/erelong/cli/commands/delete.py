"""`erelong delete`."""

from erelong.cli import changing
from erelong.cli.app import app
from erelong.engine.actions import Action

_HELP = """Erase jobs, with their arguments, errors and results.

It cannot be undone. A filter reaches only dead jobs, unless --state names another state.
"""

app.command("delete", help=_HELP)(changing.command(Action.DELETE))
