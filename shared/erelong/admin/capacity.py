"""How much a stack can run at once, and whether the account's Lambda quota allows that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from erelong.admin import queues
from erelong.aws import control
from erelong.model.findings import Finding
from erelong.store import backend

_UNCAPPED = 1250  # the invocations that Lambda gives a mapping with no MaximumConcurrency
_OTHER_FUNCTIONS = 2  # the scheduler and the producer need an invocation each


class Share(NamedTuple):
    """What one event source mapping can run at once."""

    invocations: int
    jobs_each: int  # none for the dead-letter queue


def of_mappings(
    mappings: Iterable[Mapping[str, Any]], variables: Callable[[str], Mapping[str, str]]
) -> list[Share]:
    """`mappings` come from a resolved template or from Lambda, which name their fields alike.

    `variables` gives a function's environment, by its name or ARN.
    """
    shares = []
    for mapping in mappings:
        invocations = int(mapping.get("ScalingConfig", {}).get("MaximumConcurrency", _UNCAPPED))
        jobs = 0
        if "_" in mapping["EventSourceArn"].rpartition(":")[2]:  # not the dead-letter queue
            environment = variables(mapping.get("FunctionArn") or mapping["FunctionName"])
            batch = int(mapping.get("BatchSize", 10))
            jobs = min(batch, int(environment.get("ERELONG_JOBS_AT_ONCE", batch)))
        shares.append(Share(invocations, jobs))
    return shares


def of_stack() -> list[Share]:
    stack = backend.current().stack
    arns = [control.queue_attributes(stack, name)["QueueArn"] for name in (*queues.names(), None)]
    mappings = [mapping for arn in arns for mapping in control.mappings(arn)]
    return of_mappings(mappings, control.function_variables)


def compare(shares: Sequence[Share]) -> Finding:
    """A warning if the queues could use up the account's quota."""
    quota = control.concurrency_quota()
    invocations = sum(share.invocations for share in shares)
    jobs = _most_jobs(shares, quota)
    detail = (
        f"The queues may use {invocations:,} invocations at once, and the account allows "
        f"{quota:,}. Up to {jobs:,} jobs can run at once, so allow for {jobs:,} database "
        "connections."
    )
    if invocations + _OTHER_FUNCTIONS <= quota:
        return Finding("concurrency", "ok", detail)
    fix = (
        "A backlog would throttle the HTTP API, the scheduler and the account's other functions. "
        "Raise Lambda's 'Concurrent executions' in Service Quotas, or lower the queues' "
        "concurrency."
    )
    return Finding("concurrency", "warning", detail, fix)


def _most_jobs(shares: Sequence[Share], quota: int) -> int:
    """At worst, the quota goes to the queues that run the most jobs in one invocation."""
    jobs = 0
    for share in sorted(shares, key=lambda share: share.jobs_each, reverse=True):
        taken = min(share.invocations, quota)
        jobs, quota = jobs + taken * share.jobs_each, quota - taken
    return jobs
