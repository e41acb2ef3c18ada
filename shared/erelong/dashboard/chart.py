"""Attempts that succeeded and failed, over time."""

from erelong.admin.jobs import Json, timestamp
from erelong.aws import metrics
from erelong.engine import telemetry
from erelong.model.errors import InvalidJob, quoted
from erelong.store import backend
from erelong.util import clock

# For each span: the time that one bar covers, and the number of bars.
_SPANS = {
    "hour": (clock.MINUTE, 60),
    "day": (30 * clock.MINUTE, 48),
    "week": (3 * clock.HOUR, 56),
}
_DRAWN = [telemetry.COUNTERS[outcome] for outcome in ("done", "retry", "discard", "bury")]


def outcomes(span: str) -> Json:
    if span not in _SPANS:
        raise InvalidJob(f"span is one of {', '.join(_SPANS)}, not {quoted(span)}.")
    width, bars = _SPANS[span]
    end = (clock.now() // width + 1) * width
    moments = range(end - bars * width, end, width)
    sums = metrics.sums(telemetry.NAMESPACE, backend.current().stack, _DRAWN, moments)
    series = {name.lower(): values for name, values in sums.items()}
    return {"times": [timestamp(moment) for moment in moments], "series": series}
