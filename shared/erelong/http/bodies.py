"""Reading a request's body and its query."""

import base64
from typing import Any

import msgspec

from erelong.engine.enqueue import drafts, outside
from erelong.engine.enqueue.drafts import Draft
from erelong.execution import current, registry, secrets
from erelong.execution.arguments import OUTSIDE_JSON
from erelong.execution.fields.codec import Source
from erelong.http import schemas
from erelong.http.problems import Problem
from erelong.model import bounds, checks
from erelong.model.errors import InvalidJob, quoted, suggest
from erelong.util import ids


def read_json(event: dict[str, Any]) -> Any:
    body = event.get("body") or ""
    encoded = event.get("isBase64Encoded")
    raw = base64.b64decode(body) if encoded else body.encode(errors="surrogatepass")
    if len(raw) > bounds.MAX_HTTP_BODY_BYTES:
        raise Problem(
            413, f"The body is larger than {bounds.MAX_HTTP_BODY_BYTES:,} bytes, the limit."
        )
    if not raw.strip():
        raise Problem(400, "The body is empty. It must be JSON.")
    try:
        return OUTSIDE_JSON.decode(raw.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Problem(400, "The body is not UTF-8, which JSON must be.") from None
    except RecursionError:
        raise Problem(400, f"The body is nested more than {bounds.MAX_NESTING} deep.") from None
    except (msgspec.DecodeError, ArithmeticError) as error:
        hint = " JSON has no NaN or Infinity." if b"NaN" in raw or b"Infinity" in raw else ""
        raise Problem(400, f"The body is not valid JSON: {error}.{hint}") from None


def draft(body: Any, idempotency_key: str | None) -> Draft:
    """The job that `{"job", "data", ...}` describes, checked and ready to enqueue."""
    if isinstance(body, list):
        raise InvalidJob("Expected one job, as a JSON object. POST /jobs/batch takes a list.")
    sent = outside.read(body)
    with current.context(**sent.context):
        made = drafts.draft(job(sent).set(**sent.options, idempotency_key=idempotency_key))
    return made.with_record(max_attempts=sent.max_attempts) if sent.max_attempts else made


def job(sent: outside.Request) -> Any:
    arguments = registry.find_public(sent.job).arguments
    try:
        return arguments.load(sent.data, Source.REQUEST)
    except Exception:  # a validator's error may show them
        secrets.remember(arguments.secret_values(sent.data))
        raise


def page_size(limit: str) -> int:
    number = int(limit) if limit.isdecimal() and len(limit) < 9 else limit
    return checks.count("limit", number, schemas.MAX_PAGE)


def idempotency_key(event: dict[str, Any]) -> str | None:
    key = (event.get("headers") or {}).get("idempotency-key")
    if key is None:
        return None
    # The IETF draft quotes the key, and most clients do not.
    key = key.strip().removeprefix('"').removesuffix('"')
    return checks.text("Idempotency-Key", key, bounds.MAX_KEY_LENGTH)


def query(event: dict[str, Any], names: tuple[str, ...]) -> dict[str, str]:
    """The query's parameters. An unknown one is refused, since ignoring it changes the request."""
    given = event.get("queryStringParameters") or {}
    own = {name: value for name, value in given.items() if not name.startswith("X-Amz-")}
    for name in own.keys() - names:
        hint = suggest(name, names) or f" This route takes: {', '.join(names) or 'none'}."
        raise InvalidJob(f"There is no query parameter {quoted(name)}.{hint}")
    return own


def dry_run(event: dict[str, Any]) -> bool:
    """For a route whose query has nothing else."""
    given = query(event, ("dry_run",)).get("dry_run", "false")
    if given not in ("true", "false"):
        raise InvalidJob(f"dry_run is true or false, not {quoted(given)}.")
    return given == "true"


def fingerprint(body: Any) -> str:
    """A hash of the body that ignores spacing and the order of keys."""
    return ids.derived(
        msgspec.json.Encoder(order="sorted", decimal_format="number").encode(body).decode()
    )
