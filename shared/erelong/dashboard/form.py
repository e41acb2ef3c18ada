"""The enqueue form, as a body for `POST /jobs`."""

import re
from decimal import Decimal

import msgspec

from erelong.admin import filters
from erelong.admin.jobs import Json
from erelong.model.errors import InvalidJob, quoted

_EXACT = msgspec.json.Decoder(float_hook=Decimal)


class Form(msgspec.Struct, forbid_unknown_fields=True):
    job: str
    fields: dict[str, str] = {}  # each as JSON text, since JavaScript would round a large integer
    delay: str = ""
    queue: str = ""
    tags: str = ""


def job(body: bytes) -> Json:
    form = msgspec.json.decode(body, type=Form)
    options = {
        "delay": _seconds(form.delay.strip().lower()),
        "queue": form.queue,
        "tags": [tag.strip() for tag in form.tags.split(",") if tag.strip()],
    }
    data = {name: _value(name, text) for name, text in form.fields.items()}
    return {"job": form.job, "data": data, **{name: v for name, v in options.items() if v}}


def _value(name: str, text: str) -> object:
    if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)", text):  # JSON refuses +5, 007 and .5
        return Decimal(text)
    try:
        return _EXACT.decode(text)
    except msgspec.DecodeError as error:  # the text may be sensitive, so it is not repeated
        raise InvalidJob(
            f"The field {quoted(name)} takes a plain number or JSON. {error}."
        ) from None


def _seconds(text: str) -> float:
    if text in ("", "now"):
        return 0
    length = filters.seconds(f"{text}s" if text.replace(".", "", 1).isdecimal() else text)
    if length is None:
        raise InvalidJob(f"The delay is a length such as 30s, 15m, 2h or 7d, not {quoted(text)}.")
    return length
