"""Asking before a change that is hard to undo."""

import typer

from erelong.cli import mistakes, output


def confirm(question: str) -> None:
    """Ends the command unless the answer is yes."""
    try:
        agreed = typer.confirm(question, err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        output.tell("Nothing was changed. To go ahead without being asked, give --yes.")
        raise typer.Exit(mistakes.FELL_SHORT)
