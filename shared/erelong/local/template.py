"""Reading template.yaml, with CloudFormation's functions worked out for a local stack."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from erelong.model.errors import NotConfigured, suggest
from erelong.project import documents
from erelong.project.parameters import value_of

ACCOUNT = "123456789012"  # moto's
REGION = "us-east-1"

_NO_VALUE = object()


class Template:
    def __init__(
        self,
        path: Path,
        stack: str,
        parameters: Mapping[str, object],
        source: documents.Document | None = None,
    ) -> None:
        """`source` is the template at `path` with a project's settings applied."""
        self.path, self.stack = path, stack
        self.source = source or documents.load(path)
        declared = self.source.get("Parameters", {})
        for name in parameters.keys() - declared.keys():
            raise NotConfigured(f"{path.name} has no parameter {name!r}.{suggest(name, declared)}")
        self._values: dict[str, Any] = {
            "AWS::StackName": stack,
            "AWS::AccountId": ACCOUNT,
            "AWS::Region": REGION,
            "AWS::Partition": "aws",
            "AWS::URLSuffix": "amazonaws.com",
            "AWS::NoValue": _NO_VALUE,
        }
        for name, parameter in declared.items():
            given = parameters.get(name, parameter.get("Default", ""))
            self._values[name] = value_of(name, parameter, str(given))
        self._properties: dict[str, dict[str, Any]] = {}

    def of_type(self, kind: str) -> dict[str, dict[str, Any]]:
        """The properties of each resource of this type, by logical id."""
        return {
            name: self.properties(name)
            for name, resource in self.source["Resources"].items()
            if resource["Type"] == kind
            and ("Condition" not in resource or self.resolve({"Condition": resource["Condition"]}))
        }

    def properties(self, name: str) -> dict[str, Any]:
        if name not in self._properties:
            resource = self.source["Resources"][name]
            own = resource.get("Properties", {})
            if resource["Type"] == "AWS::Serverless::Function":
                own = _merged(self.source.get("Globals", {}).get("Function", {}), own)
            self._properties[name] = self.resolve(own)
        return self._properties[name]

    def resolve(self, node: Any) -> Any:
        if isinstance(node, list):
            return [item for item in map(self.resolve, node) if item is not _NO_VALUE]
        if not isinstance(node, dict):
            return node
        if len(node) == 1:
            [(name, argument)] = node.items()
            if name.startswith("Fn::") or (
                name in ("Ref", "Condition") and isinstance(argument, str)
            ):
                return self._call(name.removeprefix("Fn::"), argument)
        resolved = {key: self.resolve(value) for key, value in node.items()}
        return {key: value for key, value in resolved.items() if value is not _NO_VALUE}

    def attribute(self, name: str, attribute: str = "Ref") -> Any:
        if name in self._values:
            return self._values[name]
        if (resource := self.source["Resources"].get(name)) is None:
            hint = suggest(name, [*self.source["Resources"], *self._values])
            raise NotConfigured(f"{self.path.name} has no resource or parameter {name!r}.{hint}")
        own = resource.get("Properties", {})
        named = next((own[key] for key in _NAME_PROPERTIES if key in own), None)
        physical = self.resolve(named) if named else f"{self.stack}-{name}".lower()
        if attribute == "Value":
            return self.resolve(own["Value"])
        arn, ref = _FORMS.get(resource["Type"], ("arn:aws:local:{r}:{a}:{n}", "{n}"))
        form = {"Arn": arn, "Ref": ref or arn}.get(attribute, "{n}")
        return form.format(r=REGION, a=ACCOUNT, n=physical)

    def _call(self, function: str, argument: Any) -> Any:
        match function, argument:
            case "Ref", name:
                return self.attribute(name)
            case "Condition", name:
                return self.resolve(self.source["Conditions"][name])
            case "If", [condition, then, otherwise]:
                return self.resolve(then if self._call("Condition", condition) else otherwise)
            case "Sub", str(text):
                return self._substitute(text, {})
        match function, self.resolve(argument):
            case "Sub", [text, variables]:
                return self._substitute(text, variables)
            case "GetAtt", [name, attribute]:
                return self.attribute(name, attribute)
            case "FindInMap", [name, key, field]:
                return {str(k): v for k, v in self.source["Mappings"][name].items()}[str(key)][
                    field
                ]
            case "Join", [separator, parts]:
                return separator.join(parts)
            case "Split", [separator, text]:
                return text.split(separator)
            case "Select", [index, items]:
                return items[int(index)]
            case "Equals", [one, other]:
                return str(one) == str(other)
            case "Not", [condition]:
                return not condition
            case "And" | "Or", conditions:
                return (all if function == "And" else any)(conditions)
        return f"local-{function}"  # such as ImportValue, which names something outside the stack

    def _substitute(self, text: str, variables: Mapping[str, Any]) -> str:
        def value(match: re.Match[str]) -> str:
            name = match[1]
            if name.startswith("!"):
                return f"${{{name[1:]}}}"
            return str(
                variables[name] if name in variables else self.attribute(*name.split(".", 1))
            )

        return re.sub(r"\$\{([^}]+)\}", value, text)


_NAME_PROPERTIES = (
    "QueueName",
    "TableName",
    "BucketName",
    "TopicName",
    "LogGroupName",
    "FunctionName",
    "Name",
)

# Each type's ARN and, if it is something else, what `Ref` gives.
_FORMS = {
    "AWS::SQS::Queue": ("arn:aws:sqs:{r}:{a}:{n}", "https://sqs.{r}.amazonaws.com/{a}/{n}"),
    "AWS::DynamoDB::Table": ("arn:aws:dynamodb:{r}:{a}:table/{n}", "{n}"),
    "AWS::S3::Bucket": ("arn:aws:s3:::{n}", "{n}"),
    "AWS::SNS::Topic": ("arn:aws:sns:{r}:{a}:{n}", ""),
    "AWS::Serverless::StateMachine": ("arn:aws:states:{r}:{a}:stateMachine:{n}", ""),
    "AWS::Serverless::Function": ("arn:aws:lambda:{r}:{a}:function:{n}", "{n}"),
    "AWS::IAM::Role": ("arn:aws:iam::{a}:role/{n}", "{n}"),
    "AWS::IAM::ManagedPolicy": ("arn:aws:iam::{a}:policy/{n}", ""),
}


def _merged(shared: Any, own: Any) -> Any:
    """SAM's rule for Globals: maps merge, lists add up, and other values are replaced."""
    if isinstance(shared, list) and isinstance(own, list):
        return shared + own
    if not (isinstance(shared, dict) and isinstance(own, dict)):
        return own
    if any(key == "Ref" or key.startswith("Fn::") for key in (*shared, *own)):
        return own
    return {**shared, **{key: _merged(shared.get(key), value) for key, value in own.items()}}
