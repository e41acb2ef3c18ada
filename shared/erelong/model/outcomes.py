"""How an attempt can end. `execution.judge` picks one, and `transitions.settled` stores it."""

import msgspec

from erelong.model.failure import Failure
from erelong.model.states import Block


class Done(msgspec.Struct, frozen=True, tag="done"):
    result: msgspec.Raw
    blob: str = ""  # the S3 key of a result too large for the record
    error: str = ""  # why the result could not be kept
    pair: bool = False  # see `Record.result_pair`


class Retried(msgspec.Struct, frozen=True, tag="retry"):
    failure: Failure
    wait: int
    rule: str = ""  # the `retry_on` rule that allowed it


class Snoozed(msgspec.Struct, frozen=True, tag="snooze"):
    wait: int


class Suspended(msgspec.Struct, frozen=True, tag="suspend"):
    block: Block | None


class Discarded(msgspec.Struct, frozen=True, tag="discard"):
    failure: Failure


class Buried(msgspec.Struct, frozen=True, tag="bury"):
    failure: Failure


Outcome = Done | Retried | Snoozed | Suspended | Discarded | Buried


def name(outcome: Outcome) -> str:
    return str(outcome.__struct_config__.tag)
