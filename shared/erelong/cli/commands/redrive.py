"""`erelong redrive`."""

from erelong.cli import changing
from erelong.cli.app import app
from erelong.engine.actions import Action

_HELP = """Put dead jobs back, with fresh attempts.

This includes any still lying in the dead-letter queue. A job whose outcome is unknown is taken
only by id.
"""

app.command("redrive", help=_HELP)(changing.command(Action.REDRIVE))
