"""The options that several commands share."""

from typing import Annotated, Any

import typer

from erelong.model.states import State


def _filter(help_text: str, metavar: str = "NAME") -> Any:
    return typer.Option(help=help_text, metavar=metavar, rich_help_panel="Which jobs")


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

InState = Annotated[str | None, _filter(f"One of: {', '.join(State)}.", "STATE")]
Job = Annotated[str | None, _filter("The job's name.")]
Queue = Annotated[str | None, _filter("The queue's name.")]
Error = Annotated[str | None, _filter("The type of the latest error.", "TYPE")]
Tag = Annotated[str | None, _filter("A tag given at enqueue.")]
Tenant = Annotated[str | None, _filter("The tenant.")]
Since = Annotated[
    str | None,
    _filter("Ended, or due, at this time or later: 2h (ago), +2h, a date or RFC 3339.", "TIME"),
]
Until = Annotated[str | None, _filter("Ended, or due, at this time or earlier.", "TIME")]
