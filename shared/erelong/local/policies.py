"""The template's IAM policies, as the grants that a function, state machine or person has."""

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from erelong.local.needs import Need
from erelong.local.template import Template

POLLING = ("sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")

_ANYTHING = {"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}}
_LOGGING_OR_VPC = re.compile(r"AWSLambda(Basic|VPCAccess)ExecutionRole$")
_COMPARISONS = ("StringEquals", "StringLike", "ArnEquals", "ArnLike")


class Grant(NamedTuple):
    """One action of one statement."""

    source: str  # the logical id of the role or policy that has it
    action: str
    resources: tuple[str, ...]
    conditions: tuple[tuple[str, tuple[str, ...]], ...]  # keys, with the values that they may have
    allows: bool

    def covers(self, need: Need) -> bool:
        """Whether this applies to the call. Where a detail is unknown, the call is not refused."""
        if not _pattern(self.action.lower()).fullmatch(need.action.lower()):
            return False
        tests = [(need.resource, self.resources)]
        tests += [(need.context.get(key), values) for key, values in self.conditions]
        return all(
            (self.allows or patterns == ("*",))
            if value is None
            else any(_pattern(one).fullmatch(value) for one in patterns)
            for value, patterns in tests
        )


def of_policy(template: Template, name: str) -> list[Grant]:
    return list(_grants(name, template.properties(name)["PolicyDocument"]))


def role_of(template: Template, caller: str) -> str | None:
    """The logical id of a function's or state machine's role, if the template has the role."""
    arn = template.properties(caller).get("Role")
    roles = template.of_type("AWS::IAM::Role")
    return next((role for role in roles if template.attribute(role, "Arn") == arn), None)


def of_caller(template: Template, caller: str) -> list[Grant]:
    properties = template.properties(caller)
    if "Role" not in properties:  # SAM makes the role, and only then reads `Policies`
        events = properties.get("Events", {}).values()
        polling = [Grant(caller, action, ("*",), (), True) for action in POLLING]
        found = polling if any(event["Type"] == "SQS" for event in events) else []
        return found + _attached(template, caller, _listed(properties.get("Policies", [])))
    if (role := role_of(template, caller)) is None:
        return list(_grants(caller, _ANYTHING))
    own = template.properties(role)
    inline = [policy["PolicyDocument"] for policy in own.get("Policies", [])]
    found = _attached(template, role, inline + own.get("ManagedPolicyArns", []))
    for kind in ("Policy", "ManagedPolicy", "RolePolicy"):
        for name, policy in template.of_type(f"AWS::IAM::{kind}").items():
            if template.attribute(role) in (*policy.get("Roles", ()), policy.get("RoleName")):
                found += of_policy(template, name)
    return found


def _attached(template: Template, source: str, policies: list[Any]) -> list[Grant]:
    """A policy's grants. One that is defined outside the template is taken to allow anything."""
    managed = {
        template.attribute(name): name for name in template.of_type("AWS::IAM::ManagedPolicy")
    }
    found: list[Grant] = []
    for policy in policies:
        if isinstance(policy, dict):
            found += _grants(source, policy if "Statement" in policy else _ANYTHING)
        elif policy in managed:
            found += of_policy(template, managed[policy])
        elif not _LOGGING_OR_VPC.search(policy):
            found += _grants(source, _ANYTHING)
    return found


def _grants(source: str, document: dict[str, Any]) -> Iterator[Grant]:
    for statement in _listed(document["Statement"]):
        allows, tests = statement["Effect"] == "Allow", statement.get("Condition", {})
        understood = {"Action", "Resource"} <= statement.keys() and tests.keys() <= {*_COMPARISONS}
        if not (understood or allows):
            continue
        resources = tuple(_listed(statement.get("Resource", "*")))
        conditions = tuple(
            (key, tuple(map(str, _listed(values))))
            for comparison in _COMPARISONS
            for key, values in tests.get(comparison, {}).items()
        )
        for action in _listed(statement.get("Action", "*")):
            yield Grant(source, action, resources, conditions, allows)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@functools.lru_cache(maxsize=1024)
def _pattern(text: str) -> re.Pattern[str]:
    text = re.sub(r"(:secret:.+-)[A-Za-z0-9]{6}$", r"\1??????", text)
    return re.compile(re.escape(text).replace(r"\*", ".*").replace(r"\?", "."), re.DOTALL)
