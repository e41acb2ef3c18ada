"""IAM's part: each call is checked against what the template lets its caller do."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from botocore.exceptions import ClientError

from erelong.local import needs, policies
from erelong.local.gate import Call, Proceed
from erelong.local.needs import Need
from erelong.local.policies import Grant
from erelong.local.template import Template
from erelong.model.errors import NotConfigured, suggest

_DENIED = {"s3": "AccessDenied", "sqs": "AccessDenied", "sns": "AuthorizationError"}


class Access:
    def __init__(self, template: Template, mappings: Callable[[], list[dict[str, Any]]]) -> None:
        self._template, self._mappings = template, mappings
        self._grants: dict[str, list[Grant]] = {}
        self._acting: Sequence[str] | None = None  # None: the user's own code may do anything
        self.used: set[Grant] = set()

    @contextlib.contextmanager
    def acting_as(self, names: Sequence[str]) -> Iterator[None]:
        managed = self._template.of_type("AWS::IAM::ManagedPolicy")
        for name in set(names) - managed.keys():
            file = self._template.path.name
            raise NotConfigured(f"{file} has no managed policy {name!r}.{suggest(name, managed)}")
        before, self._acting = self._acting, names
        try:
            yield
        finally:
            self._acting = before

    def allows(self, caller: str, need: Need) -> bool:
        if not caller and self._acting is None:
            return True
        holders = [caller] if caller else self._acting or ()
        covering = [grant for name in holders for grant in self._of(name) if grant.covers(need)]
        self.used.update(covering)
        return bool(covering) and all(grant.allows for grant in covering)

    def denial(self, caller: str, need: Need) -> str:
        file = self._template.path.name
        what = f"is not authorized to perform {need.action} on {need.resource or 'this resource'}"
        if not caller:
            names = " and ".join(self._acting or ["no policy"])
            return f"A caller with {names} {what}. See the policies in {file}."
        role = policies.role_of(self._template, caller)
        return (
            f"{caller} {what}. Add it to tool.erelong.rights in pyproject.toml. With a template of "
            f"your own, allow it in the Policies of {role or caller} in {file}. Or put it "
            "in a managed policy of your own, deploy with that as ExtraPolicyArn, and test with "
            'local_stack(parameters={"ExtraPolicyArn": "arn:..."}).'
        )

    def middleware(self, call: Call, proceed: Proceed) -> Any:
        if not call.caller and self._acting is None:
            return proceed()
        for need in needs.of(call):
            self._require(call, self._with_function(call, need))
        try:
            return proceed()
        except ClientError as error:
            # S3 admits that a key is missing only to those who may list the bucket.
            if call.service == "s3" and error.response["Error"]["Code"] in ("NoSuchKey", "404"):
                self._require(call, Need("s3:ListBucket", f"arn:aws:s3:::{call.params['Bucket']}"))
            raise

    def _require(self, call: Call, need: Need) -> None:
        if not self.allows(call.caller, need):
            code = _DENIED.get(call.service, "AccessDeniedException")
            raise call.refusal(code, self.denial(call.caller, need)) from None

    def _with_function(self, call: Call, need: Need) -> Need:
        for mapping in self._mappings() if call.service == "lambda" else ():
            if mapping["UUID"] == call.params.get("UUID"):
                return need._replace(context={"lambda:FunctionArn": mapping["FunctionArn"]})
        return need

    def _of(self, name: str) -> list[Grant]:
        if name not in self._grants:
            is_policy = "PolicyDocument" in self._template.properties(name)
            read = policies.of_policy if is_policy else policies.of_caller
            self._grants[name] = read(self._template, name)
        return self._grants[name]
