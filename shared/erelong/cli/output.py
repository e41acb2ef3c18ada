"""Writing to a terminal. Text is never read as markup, and control characters are escaped."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

import typer

from erelong.util import clock

_COLOURS = {
    **dict.fromkeys(("dead", "failed"), "red"),
    **dict.fromkeys(("retrying", "paused", "warning"), "yellow"),
    **dict.fromkeys(("succeeded", "ok"), "green"),
}
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def safe(value: object) -> str:
    """One line, with no control character."""
    text = "" if value is None else str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(text: str = "", indent: str = "") -> None:
    typer.echo("\n".join(f"{indent}{safe(line)}".rstrip() for line in text.split("\n")))


def tell(text: str) -> None:
    """Print to standard error, so that piped output holds only data."""
    typer.echo("\n".join(map(safe, text.split("\n"))), err=True)


def heading(text: str) -> None:
    typer.secho(f"\n{safe(text)}", bold=True)


def as_json(data: object) -> None:
    typer.echo(json.dumps(data, indent=2))


def table(rows: Sequence[Sequence[object]], header: Sequence[str] = (), indent: str = "") -> None:
    """Print a table. Nothing is cut to fit the terminal, so an id can always be copied."""
    from rich.cells import cell_len

    cells = [[safe(cell) for cell in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            coloured(cell) + " " * (width - cell_len(cell))
            for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
    if header:
        lines[0] = typer.style(lines[0], bold=True)
    typer.echo("".join(f"{indent}{line}\n" for line in lines), nl=False)


def length(seconds: float) -> str:
    """A duration in its two largest units, such as `2h 5m`."""
    parts: list[str] = []
    left = int(seconds)
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"


def relative(timestamp: str) -> str:
    ahead = (clock.from_datetime(datetime.fromisoformat(timestamp)) - clock.now()) / clock.SECOND
    return f"in {length(ahead)}" if ahead >= 1 else f"{length(abs(ahead))} ago"


def jobs(count: int) -> str:
    return f"{count:,} {'job' if count == 1 else 'jobs'}"


@contextlib.contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, on a terminal only. Yields the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda count: bar.advance(task, count)


def coloured(cell: str) -> str:
    return typer.style(cell, fg=_COLOURS[cell]) if cell in _COLOURS else cell
