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
    """Show one job: its arguments, steps, timeline, errors and result, and where its logs are."""
    job = detail(job_id, whole_result=True)
    if as_json:
        return output.as_json(job)
    output.table([[name, value] for name, value in _facts(job).items() if value])
    if job["arguments"] or job["arguments_note"]:
        output.heading("Arguments")
        output.table([[name, _json(value)] for name, value in job["arguments"].items()], (), _IN)
        if job["arguments_note"]:
            output.say(job["arguments_note"], _IN)
    if job["steps"]:
        output.heading("Steps")
        output.table([_step(step) for step in job["steps"]], (), _IN)
    if job["signals"]:
        output.heading("Signals not taken")
        output.table([_signal(signal) for signal in job["signals"]], (), _IN)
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
        "Waits for": _waiting(job["waiting"]) if job["waiting"] else facts.get("waits_for"),
        "Children": job["waiting"] and " ".join(job["waiting"]["children"]),
        "Next link": facts.get("next"),
        **(_batch(facts["batch"]) if "batch" in facts else {}),
        "Cursors": "cursors" in facts and _json(facts["cursors"]),
        "Runs alone": "runs_alone" in facts and "since a process died while it was running",
        "Sent by": "foreign" in facts and "another program, straight to the queue",
        "Logs": job["logs"] and _logs(job["logs"]),
    }


def _progress(done: float, total: float | None) -> str:
    return f"{done:,} of {total:,} ({int(100 * done / total)}%)" if total else f"{done:,}"


def _waiting(wait: Json) -> str:
    what = {"sleep": "the end of the sleep", "signal": "the signal", "children": "the children of"}
    until = f", until {_time(wait['until'])}" if wait["until"] else ""
    return f"{what[wait['kind']]} {_json(wait['name'])}, since {_time(wait['since'])}{until}"


def _step(step: Json) -> list[str]:
    value = step["value_note"] or ("" if step["value"] is None else _json(step["value"]))
    more = f"until {_time(step['until'])}" if step["until"] else value
    return [
        _time(step["at"]) if step["at"] else "",
        step["kind"],
        step["name"],
        step["state"],
        more,
    ]


def _signal(signal: Json) -> list[str]:
    problem = signal["problem"] and f"{_json(signal['value'])} does not fit: {signal['problem']}"
    return [_time(signal["at"]), signal["name"], problem or ""]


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
