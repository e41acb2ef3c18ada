"""Clearing what stands in the way of a stack's deletion, and deleting the storage that it leaves.

Each call can be repeated: what is already gone is no error.
"""

import contextlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

from erelong.aws import control
from erelong.aws.clients import call, each_page
from erelong.aws.queues import SqsQueues, full_name
from erelong.model.errors import ServiceError
from erelong.util import clock, threads

_GONE = (
    "AWS.SimpleQueueService.NonExistentQueue",
    "ExecutionDoesNotExist",
    "NoSuchBucket",
    "NoSuchEntity",
    "QueueDoesNotExist",
    "ResourceNotFoundException",
    "StateMachineDoesNotExist",
)


class Attachment(NamedTuple):
    policy: str  # its ARN
    kind: str  # role, user or group
    name: str


@contextlib.contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        if error.code not in _GONE:
            raise


def open_executions(state_machine: str) -> Iterator[list[str]]:
    """Their ARNs, a page at a time."""
    wanted = {"stateMachineArn": state_machine, "statusFilter": "RUNNING", "maxResults": 1000}
    with unless_gone():
        for page in each_page("stepfunctions", "list_executions", **wanted):
            yield [execution["executionArn"] for execution in page["executions"]]


def stop_executions(state_machine: str) -> None:
    def stop(execution: str) -> None:
        with unless_gone():
            call("stepfunctions", "stop_execution", executionArn=execution, cause="erelong destroy")

    for page in open_executions(state_machine):
        threads.each(stop, page)


def attachments(policy: str) -> Iterator[Attachment]:
    wanted = {"PolicyArn": policy, "PolicyUsageFilter": "PermissionsPolicy"}
    with unless_gone():
        for page in each_page("iam", "list_entities_for_policy", **wanted):
            for kind in ("Role", "User", "Group"):
                for holder in page.get(f"Policy{kind}s", []):
                    yield Attachment(policy, kind.lower(), holder[f"{kind}Name"])


def detach(attachment: Attachment) -> None:
    holder = {f"{attachment.kind.capitalize()}Name": attachment.name}
    with unless_gone():
        call("iam", f"detach_{attachment.kind}_policy", PolicyArn=attachment.policy, **holder)


def delete_queues(stack: str, own: Collection[str]) -> None:
    """Those whose URLs are in `own`, and any that an earlier deploy took out of the stack.

    The latter still send to its dead-letter queue. A name alone may be another program's.
    """
    queues, dead_letters = SqsQueues(stack), f':{full_name(stack, None)}"'
    for name in (*control.queue_names(stack), None):
        with unless_gone():
            url, found = queues.url(name), control.queue_attributes(stack, name)
            if name is None or url in own or dead_letters in found.get("RedrivePolicy", ""):
                call("sqs", "delete_queue", QueueUrl=url)


def delete_bucket(bucket: str) -> None:
    with unless_gone():
        for page in each_page("s3", "list_object_versions", Bucket=bucket):
            versions = page.get("Versions", []) + page.get("DeleteMarkers", [])
            if objects := [{"Key": one["Key"], "VersionId": one["VersionId"]} for one in versions]:
                call("s3", "delete_objects", Bucket=bucket, Delete={"Objects": objects})
        call("s3", "delete_bucket", Bucket=bucket)


def delete_table(table: str) -> None:
    """Returns when its name is free."""
    with unless_gone():
        call("dynamodb", "delete_table", TableName=table)
        while call("dynamodb", "describe_table", TableName=table):
            clock.sleep(1)
