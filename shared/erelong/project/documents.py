"""CloudFormation templates as plain data."""

import functools
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import yaml

from erelong.model.errors import NotConfigured

Document = dict[str, Any]


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads `!Ref x` as `{"Ref": "x"}`, and so on."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """A copied resource that keeps its name would silently replace the first."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats {key.value}.")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _intrinsic(loader: Any, name: str, node: yaml.Node) -> dict[str, Any]:
    if isinstance(node, yaml.ScalarNode):
        value = node.value.split(".", 1) if name == "GetAtt" else node.value
    elif isinstance(node, yaml.SequenceNode):
        value = loader.construct_sequence(node, deep=True)
    else:
        value = loader.construct_mapping(node, deep=True)
    return {name if name in ("Ref", "Condition") else f"Fn::{name}": value}


_Loader.add_multi_constructor("!", _intrinsic)


@functools.lru_cache(maxsize=8)
def parse(source: bytes) -> dict[str, Any]:
    parsed = yaml.load(source, _Loader)
    if not isinstance(parsed, dict) or not isinstance(parsed.get("Resources"), dict):
        raise yaml.YAMLError("it has no Resources.")
    for name, resource in parsed["Resources"].items():
        if not isinstance(resource, dict) or "Type" not in resource:
            raise yaml.YAMLError(f"{name} is not a resource with a Type.")
    return parsed


def load(path: Path) -> Document:
    """A copy that may be changed. Through JSON, so that no part of it is shared with another."""
    try:
        loaded: Document = json.loads(json.dumps(parse(path.read_bytes()), default=str))
    except (OSError, yaml.YAMLError) as error:
        raise NotConfigured(f"{path} cannot be read: {error}") from None
    return loaded


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        """CloudFormation takes no aliases."""
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Text such as 1e3, 08 or y is quoted, since YAML's readers differ on what it is."""
        unsure = re.fullmatch(r"[-+.\d].*|[yYnN]", data)
        return self.represent_scalar("tag:yaml.org,2002:str", data, "'" if unsure else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def dump(document: Document) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=200)


def of_type(document: Document, kind: str) -> dict[str, Document]:
    """The resources of this type, by logical id."""
    return {name: one for name, one in document["Resources"].items() if one["Type"] == kind}


def logical_id(name: str) -> str:
    """bulk_mail gives BulkMail. Other spellings get a digest too, so that no two names clash."""
    words = "".join(word.capitalize() for word in re.findall("[A-Za-z0-9]+", name))[:60]
    if re.fullmatch("[a-z][a-z0-9]*(_[a-z][a-z0-9]*)*", name) and name != "dead_letter":
        return words
    return words + hashlib.sha256(name.encode()).hexdigest()[:8]


def add(document: Document, name: str, resource: Document) -> None:
    if name in document["Resources"]:
        raise NotConfigured(
            f"The settings need a resource named {name}, and template.yaml has one already. "
            "Remove either the setting or the resource."
        )
    document["Resources"][name] = resource
