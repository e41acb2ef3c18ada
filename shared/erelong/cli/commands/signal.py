"""`erelong signal`."""

from typing import Annotated, Any

import typer

from erelong import operations
from erelong.admin import queries
from erelong.cli import job_files, options, output
from erelong.cli.app import app
from erelong.cli.stacks import on_stack
from erelong.features.steps import mailbox
from erelong.model.errors import ErelongError, InvalidJob, quoted


@app.command(context_settings={"ignore_unknown_options": True})  # so that a value can be -1
@on_stack
def signal(
    words: Annotated[
        list[str],
        typer.Argument(metavar="ID NAME [VALUE]", help="With --tag, leave out the id."),
    ],
    tag: Annotated[str | None, typer.Option(help="Signal every job that has this tag.")] = None,
    key: Annotated[
        str | None, typer.Option(help="With the same key, a repeat sends nothing.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Send a signal to a job, for its `wait_for`.

    The value is JSON, such as '{"by": "ann"}' or 5. Other text is sent as a string.
    """
    for word in words:
        if word.startswith("--"):
            raise typer.BadParameter(f"There is no option {quoted(word)}.")
    given = words if tag is not None else words[1:]
    if len(given) not in (1, 2):
        raise typer.BadParameter("Give a job's id or --tag, a name, and one value in quotes.")
    outgoing = mailbox.Outgoing.from_json(given[0], _value(*given[1:]), key)
    if tag is not None:
        sent = operations.send_to_tagged(tag, outgoing)
    elif mailbox.send(record := queries.find(words[0].strip()), outgoing):
        sent = [record.id]
    else:
        raise ErelongError(mailbox.too_late(queries.find(record.id)))
    if as_json:
        return output.as_json({"signalled": sent})
    return output.say(f"Signalled {output.jobs(len(sent))}.")


def _value(text: str = "null") -> Any:
    try:
        return job_files.DECODER.decode({"True": "true", "False": "false"}.get(text, text))
    except job_files.UNREADABLE as error:
        if text.lstrip().startswith(("{", "[", '"')):
            raise InvalidJob(f"The value is not valid JSON: {error}") from None
        return text
