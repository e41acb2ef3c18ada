"""Reading a stack's metrics back from CloudWatch."""

from collections.abc import Sequence

from erelong.aws.clients import call
from erelong.util import clock


def sums(
    namespace: str, stack: str, names: Sequence[str], moments: range
) -> dict[str, list[float]]:
    """Each metric's sum in the period that starts at each of `moments`, on whole minutes."""
    dimensions = [{"Name": "stack", "Value": stack}]
    queries = [
        {
            "Id": name.lower(),
            "Label": name,
            "MetricStat": {
                "Metric": {"Namespace": namespace, "MetricName": name, "Dimensions": dimensions},
                "Period": moments.step // clock.SECOND,
                "Stat": "Sum",
            },
        }
        for name in names
    ]
    answer = call(
        "cloudwatch",
        "get_metric_data",
        MetricDataQueries=queries,
        StartTime=clock.to_datetime(moments.start),
        EndTime=clock.to_datetime(moments.stop),
    )
    found = {name: [0.0] * len(moments) for name in names}
    for result in answer["MetricDataResults"]:
        for at, value in zip(result["Timestamps"], result["Values"], strict=True):
            found[result["Label"]][(clock.from_datetime(at) - moments.start) // moments.step] += (
                value
            )
    return found
