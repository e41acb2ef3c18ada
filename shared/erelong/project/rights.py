"""The rights that settings give to jobs."""

from erelong.aws import secrets
from erelong.project import documents
from erelong.project.documents import Document
from erelong.project.reading import TABLE, InvalidSetting
from erelong.project.settings import Right, Settings

_POLICY = "JobsPolicy"
_MOST_POLICIES = 5  # IAM attaches ten to a role, and the template needs up to five


def apply(document: Document, settings: Settings) -> None:
    if len(settings.policies) > _MOST_POLICIES:
        raise InvalidSetting(f"{TABLE}.policies can have {_MOST_POLICIES} policies at most.")
    attached: list[object] = list(dict.fromkeys(settings.policies))
    if rights := [*settings.rights, *_to_read(settings.secrets)]:
        statements = [
            {"Effect": "Allow", "Action": right.actions, "Resource": right.resources}
            for right in rights
        ]
        properties = {
            "Description": "The rights and secrets in the application's settings",
            "PolicyDocument": {"Version": "2012-10-17", "Statement": statements},
        }
        policy = {"Type": "AWS::IAM::ManagedPolicy", "Properties": properties}
        documents.add(document, _POLICY, policy)
        document["Outputs"][f"{_POLICY}Arn"] = {
            "Description": "For `erelong work`, together with ConsumePolicyArn",
            "Value": {"Ref": _POLICY},
        }
        attached.append({"Ref": _POLICY})
    for role in documents.of_type(document, "AWS::IAM::Role").values():
        if {"Ref": "FunctionPolicy"} in (own := role["Properties"].get("ManagedPolicyArns", [])):
            own.extend(attached)


def _to_read(named: dict[str, str]) -> list[Right]:
    arns = sorted({secrets.Source.of(text).arn for text in named.values()})
    parameters = [arn for arn in arns if secrets.Source.of(arn).service == "ssm"]
    # Secrets Manager finds a secret by an ARN without its last six characters, but IAM does not.
    stored = [arn + end for arn in arns if arn not in parameters for end in ("", "-??????")]
    needed = {"secretsmanager:GetSecretValue": stored, "ssm:GetParameter": parameters}
    return [Right([action], resources) for action, resources in needed.items() if resources]
