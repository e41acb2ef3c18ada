"""The enqueue form, as a body for `POST /jobs`."""

import re
from decimal import Decimal

import msgspec

from erelong.admin import filters, producer
from erelong.admin.jobs import Json
from erelong.model.errors import InvalidJob, quoted

_EXACT = msgspec.json.Decoder(float_hook=Decimal)
_FROM_PYTHON = {"None": None, "True": True, "False": False}
_TYPE_NAME = re.compile(r"(?:(?<=^expected )|(?<=, got )|(?<= or ))\w+(?=[,.]| or )")
_PLAIN_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "Decimal": "a number",
    "str": "text",
    "bool": "true or false",
    "list": "a list",
    "dict": "an object",
}


class Form(msgspec.Struct, forbid_unknown_fields=True):
    job: str
    fields: dict[str, str] = {}  # each as JSON text, since JavaScript would round a large integer
    delay: str = ""
    queue: str = ""
    tags: str = ""
    key: str = ""  # the page sends the same one again if it got no answer


class Wrong(InvalidJob):
    """`control` is the one to mark: an option's name, or `fields.` and an argument's."""

    def __init__(self, control: str, message: str) -> None:
        super().__init__(message)
        self.control = control


def enqueue(body: bytes) -> Json:
    form = msgspec.json.decode(body, type=Form)
    try:
        return producer.enqueue(job(form), form.key)
    except producer.Refused as refused:
        raise _placed(refused, form) from None


def job(form: Form) -> Json:
    options = {
        "delay": _seconds(form.delay.strip().lower()),
        "queue": form.queue,
        "tags": [tag.strip() for tag in form.tags.split(",") if tag.strip()],
    }
    data = {name: value(f"fields.{name}", text) for name, text in form.fields.items()}
    return {"job": form.job, "data": data, **{name: v for name, v in options.items() if v}}


def value(control: str, text: str) -> object:
    if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)", text):  # JSON refuses +5, 007 and .5
        return Decimal(text)
    try:
        return _FROM_PYTHON[text] if text in _FROM_PYTHON else _EXACT.decode(text)
    except (msgspec.DecodeError, ArithmeticError):  # the text may be sensitive, so is not repeated
        name = control.removeprefix("fields.")
        examples = '1000, 2.5, "text", [1, 2] or {"key": 1}'
        raise Wrong(control, f"{name}: Write a plain number or JSON, as in {examples}.") from None


def _seconds(text: str) -> float:
    if text in ("", "now"):
        return 0
    length = filters.seconds(f"{text}s" if text.replace(".", "", 1).isdecimal() else text)
    if length is None:
        problem = f"The delay is a length such as 30s, 15m, 2h or 7d, not {quoted(text)}."
        raise Wrong("delay", problem)
    return length


def _placed(refused: InvalidJob, form: Form) -> InvalidJob:
    """The producer's refusal, with the control that it is about if it names one."""
    found = re.fullmatch(r"\w+\.((\w+).*?): (.+)", str(refused), re.DOTALL)
    if found and found[2] in form.fields:
        problem = _TYPE_NAME.sub(_plainly, found[3])
        return Wrong(f"fields.{found[2]}", f"{found[1]}: {problem[0].upper()}{problem[1:]}")
    if option := re.match(r"(?:A )?(delay|tag)", str(refused)):
        return Wrong("delay" if option[1] == "delay" else "tags", str(refused))
    return refused


def _plainly(type_name: re.Match[str]) -> str:
    if type_name[0] in ("float", "Decimal") and type_name.string.startswith("expected int"):
        return "a decimal number"
    return _PLAIN_WORDS.get(type_name[0], type_name[0])
