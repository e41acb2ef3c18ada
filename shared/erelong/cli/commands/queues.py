"""`erelong queues`."""

from erelong.admin.jobs import Json
from erelong.admin.queues import overview
from erelong.cli import options, output
from erelong.cli.app import app
from erelong.cli.stacks import on_stack


@app.command()
@on_stack
def queues(as_json: options.AsJson = False) -> None:
    """Show each queue's depth, its lag and whether it is paused."""
    found = overview()
    if as_json:
        return output.as_json(found)
    rows = [
        [queue["name"], *_depth(queue), _lag(queue), _status(queue)] for queue in found["queues"]
    ]
    rows.append(
        ["(dead letters)", *_depth(found["dead_letters"]), "", _status(found["dead_letters"])]
    )
    output.table(rows, ("QUEUE", "READY", "IN FLIGHT", "DELAYED", "LAG", "STATUS"))
    for queue in found["queues"]:
        if queue["warning"]:
            output.tell(f"{queue['name']}: {queue['warning']}")
    return None


def _depth(queue: Json) -> list[str]:
    delayed = f"{queue['delayed']:,}{'+' if queue.get('delayed_capped') else ''}"
    return [f"{queue['ready']:,}", f"{queue['in_flight']:,}", delayed]


def _lag(queue: Json) -> str:
    return f"{'' if queue['lag_exact'] else 'at most '}{output.length(queue['lag'])}"


def _status(queue: Json) -> str:
    if queue["mapping"] == "enabled":
        return "running"
    if queue.get("paused"):
        return "paused"
    return "disabled" if queue["mapping"] else "no mapping"
