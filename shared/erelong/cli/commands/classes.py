"""`erelong classes`."""

from erelong.admin import producer
from erelong.admin.jobs import Json
from erelong.cli import options, output
from erelong.cli.app import app
from erelong.cli.stacks import on_stack


@app.command()
@on_stack
def classes(as_json: options.AsJson = False) -> None:
    """List the stack's job classes, with their fields, limits and schedules."""
    found = producer.catalogue()
    if as_json:
        return output.as_json({"classes": found})
    rows = [[job["name"], job["queue"], _fields(job["schema"]), _rules(job)] for job in found]
    return output.table(rows, ("JOB", "QUEUE", "FIELDS", "RULES"))


def _fields(schema: Json) -> str:
    return " ".join(n if n in schema["required"] else f"[{n}]" for n in schema["properties"])


def _rules(job: Json) -> str:
    cron, rate = job["cron"], job["rate_limit"]
    next_run = cron and cron["next_at"] and f"next {output.relative(cron['next_at'])}"
    each = dict.fromkeys(job["keyed"], " for each key")
    rules = (
        cron and f"cron {cron['expression']} {cron['tz']}, {next_run or 'turned off'}",
        job["unique_for"] and f"unique for {output.length(job['unique_for'])}",
        job.get("order") and f"in order{each.get('order', '')}",
        job.get("debounce") and f"debounced by {job['debounce']:g}s",
        job["concurrency"] and f"{_count(job['concurrency'])} at once{each.get('concurrency', '')}",
        rate and f"{_count(rate['count'])} in {rate['per']:g}s{each.get('rate_limit', '')}",
    )
    return "; ".join(filter(None, rules))


def _count(count: int | str) -> str:
    return "a variable number" if count == "variable" else str(count)
