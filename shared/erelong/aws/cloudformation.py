"""Reading, deleting and importing into a CloudFormation stack."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from erelong.aws.clients import call, each_page
from erelong.model.errors import ErelongError, ServiceError
from erelong.util import clock, ids
from erelong.util.text import to_json

Json = dict[str, Any]

TABLE, BUCKET, QUEUE = "AWS::DynamoDB::Table", "AWS::S3::Bucket", "AWS::SQS::Queue"

_IDENTIFIERS = {TABLE: "TableName", BUCKET: "BucketName", QUEUE: "QueueUrl"}
_POLL = 2  # seconds


class Resource(NamedTuple):
    type: str
    id: str  # the physical one: a name, a URL or an ARN


def describe(stack: str) -> Json | None:
    try:
        found: Json = _call("describe_stacks", stack)["Stacks"][0]
    except ServiceError as error:
        if error.code == "ValidationError" and "does not exist" in str(error):
            return None
        raise
    return None if found["StackStatus"] == "DELETE_COMPLETE" else found


def resources(stack: str) -> dict[str, Resource]:
    """Those that exist, by logical id."""
    return {
        one["LogicalResourceId"]: Resource(one["ResourceType"], one["PhysicalResourceId"])
        for one in _summaries(stack)
        if one.get("PhysicalResourceId")
        and one["ResourceStatus"] not in ("CREATE_FAILED", "DELETE_COMPLETE")
    }


def template(stack: str) -> Json:
    """As SAM translated it, which is always to JSON."""
    return dict(_call("get_template", stack, TemplateStage="Processed")["TemplateBody"])


def delete(stack: str, meanwhile: Callable[[], None]) -> None:
    """Returns when the stack is gone. `meanwhile` is called every few seconds."""
    _call("delete_stack", stack)
    while found := describe(stack):
        if found["StackStatus"] != "DELETE_IN_PROGRESS":
            raise _failure(found, "deleted")
        meanwhile()
        clock.sleep(_POLL)


def create_by_import(stack: str, body: Json, existing: Mapping[str, Resource]) -> None:
    """Create a stack that takes over resources which exist already."""
    name = f"erelong-import-{ids.random(8)}"
    imports = [
        {
            "LogicalResourceId": logical_id,
            "ResourceType": resource.type,
            "ResourceIdentifier": {_IDENTIFIERS[resource.type]: resource.id},
        }
        for logical_id, resource in existing.items()
    ]
    _call(
        "create_change_set",
        stack,
        ChangeSetName=name,
        ChangeSetType="IMPORT",
        TemplateBody=to_json(body),
        ResourcesToImport=imports,
    )
    while (change := _call("describe_change_set", stack, ChangeSetName=name))["Status"] in (
        "CREATE_PENDING",
        "CREATE_IN_PROGRESS",
    ):
        clock.sleep(_POLL)
    if change["Status"] != "CREATE_COMPLETE":
        raise ErelongError(f"{stack} could not be imported: {change.get('StatusReason')}")
    _call("execute_change_set", stack, ChangeSetName=name)
    while (found := describe(stack)) and found["StackStatus"].endswith("_IN_PROGRESS"):
        clock.sleep(_POLL)
    if found and found["StackStatus"] != "IMPORT_COMPLETE":
        raise _failure(found, "imported")


def _failure(found: Json, verb: str) -> ErelongError:
    stack = found["StackName"]
    reasons = [
        f"\n{one['LogicalResourceId']}: {one.get('ResourceStatusReason', '')}"
        for one in _summaries(stack)
        if one["ResourceStatus"].endswith("_FAILED")
    ]
    return ErelongError(
        f"{stack} could not be {verb}: {found.get('StackStatusReason', found['StackStatus'])}"
        + "".join(reasons)
    )


def _summaries(stack: str) -> Iterator[Json]:
    for page in each_page("cloudformation", "list_stack_resources", StackName=stack):
        yield from page["StackResourceSummaries"]


def _call(operation: str, stack: str, **params: Any) -> Any:
    return call("cloudformation", operation, StackName=stack, **params)
