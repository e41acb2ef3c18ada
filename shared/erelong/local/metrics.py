"""CloudWatch's part: turning log lines in the embedded metric format into metrics to read back."""

import contextlib
import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from botocore.utils import parse_to_aware_datetime

from erelong.engine import telemetry
from erelong.local.gate import Call, Interceptor, Proceed
from erelong.util import clock

Series = tuple[str, str, frozenset[tuple[str, str]]]  # namespace, name and dimensions


@contextlib.contextmanager
def collected(gate: Interceptor) -> Iterator[None]:
    metrics = _Metrics()
    gate.middleware.append(metrics.middleware)
    telemetry.logger().addFilter(metrics.note)
    try:
        yield
    finally:
        telemetry.logger().removeFilter(metrics.note)


class _Metrics:
    def __init__(self) -> None:
        self._sums: dict[Series, Counter[int]] = defaultdict(Counter)  # by the minute's start
        self._lock = threading.Lock()

    def note(self, record: logging.LogRecord) -> bool:
        line = vars(record)
        if header := line.get("_aws"):
            minute = header["Timestamp"] * 1000 // clock.MINUTE * clock.MINUTE
            with self._lock:
                for directive in header["CloudWatchMetrics"]:
                    for series in _series(directive, line):
                        self._sums[series][minute] += line[series[1]]
        return True

    def middleware(self, call: Call, proceed: Proceed) -> Any:
        """Sums of Erelong's own metrics are answered here, and other questions by moto."""
        queries = call.params["MetricDataQueries"] if call.operation == "GetMetricData" else []
        if not queries or not all(map(_is_own_sum, queries)):
            return proceed()
        times = (parse_to_aware_datetime(call.params[key]) for key in ("StartTime", "EndTime"))
        start, end = map(clock.from_datetime, times)
        return {"MetricDataResults": [self._result(query, start, end) for query in queries]}

    def _result(self, query: dict[str, Any], start: int, end: int) -> dict[str, Any]:
        metric, period = query["MetricStat"]["Metric"], query["MetricStat"]["Period"] * clock.SECOND
        dimensions = frozenset((one["Name"], one["Value"]) for one in metric.get("Dimensions", ()))
        points: Counter[int] = Counter()
        with self._lock:
            for at, value in self._sums[
                metric["Namespace"], metric["MetricName"], dimensions
            ].items():
                if start <= at < end:
                    points[at - (at - start) % period] += value
        times = sorted(points, reverse=True)
        return {
            "Id": query["Id"],
            "Label": query.get("Label", metric["MetricName"]),
            "Timestamps": [clock.to_datetime(at) for at in times],
            "Values": [float(points[at]) for at in times],
            "StatusCode": "Complete",
        }


def _series(directive: dict[str, Any], line: dict[str, Any]) -> Iterator[Series]:
    for names in directive["Dimensions"]:
        dimensions = frozenset((name, line[name]) for name in names)
        for metric in directive["Metrics"]:
            yield directive["Namespace"], metric["Name"], dimensions


def _is_own_sum(query: dict[str, Any]) -> bool:
    stat = query.get("MetricStat", {})
    return bool(stat.get("Stat") == "Sum" and stat["Metric"]["Namespace"] == telemetry.NAMESPACE)
