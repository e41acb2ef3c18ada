"""The form that sends a durable job a signal."""

import msgspec

from erelong.admin import queries
from erelong.dashboard import form
from erelong.features.steps import mailbox
from erelong.model.errors import InvalidJob


class Form(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    name: str
    value: str = ""  # as JSON text
    key: str = ""  # the page sends the same one again if it got no answer


def send(body: bytes) -> None:
    given = msgspec.json.decode(body, type=Form)
    value = form.value("value", given.value.strip() or "null")
    outgoing = mailbox.Outgoing.from_json(given.name, value, given.key or None)
    if not mailbox.send(queries.find(given.id), outgoing):
        raise InvalidJob(mailbox.too_late(queries.find(given.id)))
