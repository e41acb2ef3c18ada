"""`erelong show`."""

import json
from datetime import datetime
from typing import Annotated

import typer

from erelong.admin.detail import detail
from erelong.admin.jobs import Json
from erelong.cli import options, output
from erelong.cli.app import app
from erelong.cli.stacks import on_stack

_IN = "  "


@app.command()
@on_stack
def show(
    job_id: Annotated[str, typer.Argument(metavar="ID", help="A job's, chain's or batch's id.")],
    as_json: options.AsJson = False,
) -> None:
    """Show one job: its arguments, timeline, errors and result, and where its logs are."""
    job = detail(job_id, whole_result=True)
    if as_json:
        return output.as_json(job)
    output.table([[name, value] for name, value in _facts(job).items() if value])
    if job["arguments"] or job["arguments_note"]:
        output.heading("Arguments")
        output.table([[name, _json(value)] for name, value in job["arguments"].items()], (), _IN)
        if job["arguments_note"]:
            output.say(job["arguments_note"], _IN)
    output.heading("Timeline")
    events = [[_time(event["at"]), event["event"], event["text"]] for event in job["timeline"]]
    output.table(events, (), _IN)
    for error in job["errors"]:
        attempt = f"Attempt {error['attempt']}" if error["attempt"] else "Before any attempt"
        output.heading(f"{attempt}, {_time(error['at'])}")
        output.say(f"{error['type']}: {error['message']}", _IN)
        if error["logs"]:
            output.say(f"Logs: {_logs(error['logs'])}", _IN)
        if error["traceback"]:
            output.say(error["traceback"].rstrip(), _IN * 2)
    if job["result_note"]:
        output.say(f"\nNo result. {job['result_note']}")
    if job["result"] is not None:
        output.heading("Result")
        output.say(_json(job["result"]), _IN)
    return None


def _facts(job: Json) -> dict[str, object]:
    facts = job["facts"]
    return {
        "Id": job["id"],
        "Job": job["job"],
        "State": job["state"],
        "Note": job["note"],
        "Queue": job["queue"],
        "Attempts": job["max_attempts"] and f"{job['attempts']} of {job['max_attempts']}",
        "Progress": job["progress"] and _progress(**job["progress"]),
        "Snoozes": facts.get("snoozes"),
        "Deadline": "deadline" in facts and _time(facts["deadline"]),
        "Tags": ", ".join(job["tags"]),
        "Tenant": job["tenant"],
        "Context": "context" in facts and _json(facts["context"]),
        "Waits for": facts.get("waits_for"),
        "Next link": facts.get("next"),
        **(_batch(facts["batch"]) if "batch" in facts else {}),
        "Steps done": ", ".join(facts.get("steps", ())),
        "Cursors": "cursors" in facts and _json(facts["cursors"]),
        "Runs alone": "runs_alone" in facts and "since a process died while it was running",
        "Sent by": "foreign" in facts and "another program, straight to the queue",
        "Logs": job["logs"] and _logs(job["logs"]),
    }


def _progress(done: float, total: float | None) -> str:
    return f"{done:,} of {total:,} ({int(100 * done / total)}%)" if total else f"{done:,}"


def _batch(batch: Json) -> dict[str, str]:
    counts = ", ".join(f"{batch[n]:,} {n}" for n in ("succeeded", "dead", "stopped", "pending"))
    return {
        "Batch": "" if batch["role"] == "gate" else f"{batch['id']}, as a {batch['role']}",
        "Progress": f"{counts}, of {batch['total']:,}",
        "Dead members": " ".join(batch["dead_ids"]),
    }


def _logs(logs: Json) -> str:
    return f"{logs['group']}, request {logs['source']}" if logs["group"] else str(logs["source"])


def _time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp):%Y-%m-%d %H:%M:%S} UTC"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
