"""`erelong held` and `erelong skip`."""

from typing import Annotated

import typer

from erelong.admin import held as held_keys
from erelong.admin.jobs import Json
from erelong.cli import options, output
from erelong.cli.app import app
from erelong.cli.stacks import on_stack
from erelong.engine.actions import WrongState


@app.command()
@on_stack
def held(
    limit: Annotated[int, typer.Option(min=1, help="The most keys to list.")] = 100,
    as_json: options.AsJson = False,
) -> None:
    """List the ordered keys that a dead job holds up, and how many jobs wait behind each."""
    found = held_keys.keys(limit)
    if as_json:
        return output.as_json(found)
    if found["keys"]:
        output.table(list(map(_row, found["keys"])), ("DEAD JOB", "JOB", "BEHIND", "DIED", "ERROR"))
    elif not found["more"]:
        output.tell("No key is held up.")
    if found["more"]:
        output.tell("There are more. Raise --limit to see them.")
    return None


@app.command()
@on_stack
def skip(
    job_id: Annotated[str, typer.Argument(metavar="ID", help="The id of a dead job.")],
    as_json: options.AsJson = False,
) -> None:
    """Let the jobs behind a dead one go on without it.

    It stays dead. If it is redriven later, it goes to the back of its line.
    """
    try:
        held_keys.skip(job_id)
    except WrongState as error:
        output.tell(f"Error: {error}")
        raise typer.Exit(1) from None
    if as_json:
        output.as_json({"id": job_id.strip(), "skipped": True})
    else:
        output.say(f"Skipped {job_id.strip()}. It is still dead, and the jobs behind it go on.")


def _row(key: Json) -> list[str]:
    job, behind = key["job"], f"{'' if key['exact'] else 'up to '}{key['behind']:,}"
    died = output.relative(job["finished_at"])
    return [job["id"], job["job"], behind, died, job["error"]["type"]]
