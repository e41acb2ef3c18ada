"""`erelong pause` and `erelong resume`."""

from typing import Annotated

import typer

from erelong.admin import queues
from erelong.cli import options, output
from erelong.cli.app import app
from erelong.cli.stacks import on_stack

Queue = Annotated[str, typer.Argument(help="The queue's name, such as default.")]


@app.command()
@on_stack
def pause(queue: Queue, as_json: options.AsJson = False) -> None:
    """Stop running a queue's jobs. They wait, and more can be enqueued.

    If a deploy starts the queue again, the alert topic is told.
    """
    queues.pause(queue)
    if as_json:
        output.as_json({"queue": queue, "paused": True})
    else:
        output.say(f"Paused {queue}. Running jobs finish, and Lambda can take a while to stop.")


@app.command()
@on_stack
def resume(queue: Queue, as_json: options.AsJson = False) -> None:
    """Run a paused queue's jobs again."""
    queues.resume(queue)
    if as_json:
        output.as_json({"queue": queue, "paused": False})
    else:
        output.say(f"Resumed {queue}.")
