"""Loading the application's secrets into the environment, before its code is imported."""

import json
import os
from typing import Any, NamedTuple

from erelong.aws.clients import client
from erelong.model.errors import NotConfigured

VARIABLE = "ERELONG_SECRETS"  # JSON: where each variable's value is kept


class Source(NamedTuple):
    arn: str
    service: str
    region: str
    key: str  # for a secret that is a JSON object: the part of it that is wanted

    @classmethod
    def of(cls, text: str) -> "Source":
        arn, _, key = text.partition("#")
        service, region = arn.split(":")[2:4]
        return cls(arn, service, region, key)


def load() -> None:
    """A variable that is set already is left alone, so calling this again costs nothing."""
    fetched: dict[str, str] = {}
    for name, text in json.loads(os.environ.get(VARIABLE) or "{}").items():
        if name in os.environ:
            continue
        source = Source.of(text)
        try:
            if source.arn not in fetched:
                fetched[source.arn] = _fetch(source)
            os.environ[name] = _part(fetched[source.arn], source.key)
        except Exception as error:
            message = f"The secret {name} cannot be loaded from {source.arn}: {error}"
            raise NotConfigured(message) from None


def _fetch(source: Source) -> str:
    if source.service == "ssm":
        answer = _client(source).get_parameter(Name=source.arn, WithDecryption=True)
        return str(answer["Parameter"]["Value"])
    answer = _client(source).get_secret_value(SecretId=source.arn)
    if "SecretString" not in answer:
        raise ValueError("it is binary, and an environment variable holds text.")
    return str(answer["SecretString"])


def _client(source: Source) -> Any:
    if (usual := client(source.service)).meta.region_name == source.region:
        return usual
    import botocore.session

    return botocore.session.get_session().create_client(source.service, source.region)


def _part(secret: str, key: str) -> str:
    if not key:
        return secret
    try:
        value = json.loads(secret)[key]
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"it is not a JSON object with the key {key!r}.") from None
    return value if isinstance(value, str) else json.dumps(value)
