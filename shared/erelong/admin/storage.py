"""The table, bucket and queues that outlive a stack, and giving them to the next of its name.

The table and the queues are named after the stack, so a new stack cannot create its own beside
them. It imports them. What it needs for that is kept in the table, and so goes when the jobs do.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from erelong.aws import cloudformation, queues, teardown
from erelong.aws.cloudformation import QUEUE, Json, Resource
from erelong.aws.table import DynamoTable
from erelong.model.document import Key, Row
from erelong.util import ids
from erelong.util.text import to_json

LEDGER, ARGUMENTS = "Ledger", "Arguments"  # logical ids

_KEY = Key("stack#storage")
_MARK = "JobsPackage"  # a parameter that every Erelong stack has


class Storage(msgspec.Struct, frozen=True):
    resources: dict[str, Resource]  # by logical id
    template: Json  # of these resources alone, as they were last deployed


def is_foreign(stack: Json) -> bool:
    """Whether it is some other program's. A stack that is only being reviewed is still empty."""
    parameters = {one["ParameterKey"] for one in stack.get("Parameters", [])}
    return _MARK not in parameters and stack["StackStatus"] != "REVIEW_IN_PROGRESS"


def of_stack(stack: Json, resources: Mapping[str, Resource]) -> Storage:
    """A project's own template may hold other tables, buckets and queues, which are left out."""
    name = stack["StackName"]

    def holds_jobs(resource: Resource) -> bool:
        queue = resource.id.rpartition("/")[2] if resource.type == QUEUE else ""
        return queue == queues.full_name(name, None) or queue.startswith(queues.full_name(name, ""))

    own = {
        logical_id: resource
        for logical_id, resource in resources.items()
        if logical_id in (LEDGER, ARGUMENTS) or holds_jobs(resource)
    }
    return Storage(own, _excerpt(stack, cloudformation.template(name), own))


def remember(storage: Storage) -> None:
    row = Row(_KEY, to_json(storage), ids.random())
    with teardown.unless_gone():
        DynamoTable(storage.resources[LEDGER].id).put_many([row])


def left_by(stack: str) -> Storage | None:
    """What `erelong destroy` kept of a stack of this name."""
    table = f"{stack}-ledger"
    with teardown.unless_gone():
        if row := DynamoTable(table).get(_KEY):
            kept = msgspec.json.decode(row.body, type=Storage)
            # A copy of another stack's table has that stack's row, which names its live storage.
            return kept if kept.resources[LEDGER].id == table else None
    return None


def adopt(stack: str) -> bool:
    """Before a first deploy, begin the stack with any kept storage. Returns whether it did."""
    found = cloudformation.describe(stack)
    if found and found["StackStatus"] != "REVIEW_IN_PROGRESS":  # which is a stack with no resources
        return False
    if storage := left_by(stack):
        cloudformation.create_by_import(stack, storage.template, storage.resources)
    return storage is not None


def delete(stack: str, storage: Storage) -> None:
    """The table goes last, so that an interrupted run can be repeated."""
    teardown.delete_queues(stack, [resource.id for resource in storage.resources.values()])
    if ARGUMENTS in storage.resources:
        teardown.delete_bucket(storage.resources[ARGUMENTS].id)
    teardown.delete_table(storage.resources[LEDGER].id)


def _excerpt(stack: Json, template: Json, wanted: Mapping[str, Resource]) -> Json:
    """The wanted resources, with the conditions, mappings and parameters that they mention."""
    excerpt: dict[str, Any] = {
        "Resources": {
            name: {**template["Resources"][name], "DeletionPolicy": "Retain"} for name in wanted
        }
    }
    for section in ("Conditions", "Mappings", "Parameters"):
        text = to_json([excerpt, _MARK])
        if used := {name: one for name, one in template.get(section, {}).items() if name in text}:
            excerpt[section] = used
    for given in stack.get("Parameters", []):
        if declared := excerpt.get("Parameters", {}).get(given["ParameterKey"]):
            declared["Default"] = given["ParameterValue"]
    return excerpt
