"""Deleting a stack. An open long wait or an attached policy would stop CloudFormation alone."""

from collections.abc import Mapping
from dataclasses import dataclass

from erelong.admin import jobs, storage
from erelong.admin.jobs import Json
from erelong.admin.storage import LEDGER, Storage
from erelong.aws import cloudformation, teardown
from erelong.aws.cloudformation import Resource
from erelong.aws.stack import Settings, connect
from erelong.aws.teardown import Attachment
from erelong.model.errors import ErelongError, NotConfigured
from erelong.model.states import FINISHED, State
from erelong.store import backend

_COUNTED = 10_000


@dataclass(frozen=True)
class Plan:
    """What destroying a stack would touch. Making one changes nothing."""

    stack: str
    is_deployed: bool  # or else only its storage is left
    storage: Storage | None  # none after a first deploy that failed
    jobs: dict[State, Json]  # the `count` in each unfinished state, and whether it is `capped`
    timers: list[str]  # state machines
    long_waits: int
    attachments: list[Attachment]  # of the stack's policies, outside the stack


def plan(stack: str) -> Plan:
    found = cloudformation.describe(stack)
    resources = cloudformation.resources(stack) if found else {}
    if found:
        _check_deletable(found)
    if found and LEDGER in resources:
        stored: Storage | None = storage.of_stack(found, resources)
    else:
        stored = storage.left_by(stack)
    if not (found or stored):
        raise NotConfigured(
            f"There is no stack named {stack!r} in this account and region, and "
            "`erelong destroy` has kept no jobs of one."
        )
    timers = _ids(resources, "AWS::StepFunctions::StateMachine")
    own_roles = {("role", name) for name in _ids(resources, "AWS::IAM::Role")}
    return Plan(
        stack=stack,
        is_deployed=found is not None,
        storage=stored,
        jobs=_unfinished(stack, stored) if stored else {},
        timers=timers,
        long_waits=sum(len(page) for timer in timers for page in teardown.open_executions(timer)),
        attachments=[
            attachment
            for policy in _ids(resources, "AWS::IAM::ManagedPolicy")
            for attachment in teardown.attachments(policy)
            if (attachment.kind, attachment.name) not in own_roles
        ],
    )


def destroy(planned: Plan, *, delete_jobs: bool) -> None:
    """It can be repeated. The next stack's sweeper wakes the kept jobs whose waits are stopped."""

    def stop_waits() -> None:
        for timer in planned.timers:
            teardown.stop_executions(timer)

    if planned.is_deployed:
        if planned.storage:
            storage.remember(planned.storage)
        stop_waits()
        for attachment in planned.attachments:
            teardown.detach(attachment)
        cloudformation.delete(planned.stack, meanwhile=stop_waits)  # running jobs may start more
    if delete_jobs and planned.storage:
        storage.delete(planned.stack, planned.storage)


def _check_deletable(found: Json) -> None:
    """Before any wait is stopped, or any policy detached."""
    stack, status = found["StackName"], found["StackStatus"]
    if storage.is_foreign(found):
        raise NotConfigured(f"The stack {stack} is not Erelong's, so it is left alone.")
    if found.get("EnableTerminationProtection"):
        raise ErelongError(f"{stack} has termination protection. Turn it off in CloudFormation.")
    if status.endswith("_IN_PROGRESS") and not status.startswith(("DELETE", "REVIEW")):
        raise ErelongError(f"{stack} is being changed ({status}). Try again when that has ended.")


def _unfinished(stack: str, stored: Storage) -> dict[State, Json]:
    # The stack's settings parameter may be gone, and counting needs only the table.
    only_table = Settings(stack, stored.resources[LEDGER].id, bucket="", timer="", topic="")
    with teardown.unless_gone(), backend.using(connect(stack, only_table)):
        counts = {state: jobs.count(state, _COUNTED) for state in State if state not in FINISHED}
        return {state: counted for state, counted in counts.items() if counted["count"]}
    return {}


def _ids(resources: Mapping[str, Resource], kind: str) -> list[str]:
    return [resource.id for resource in resources.values() if resource.type == kind]
