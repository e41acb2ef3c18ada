"""More extension points, for features whose jobs follow one another: see `Draft.sequence`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from erelong.engine import extensions
from erelong.model.record import Record

if TYPE_CHECKING:
    from erelong.engine.enqueue.drafts import Receipt


class SequenceFeature(extensions.Feature):
    def on_submit(self, receipts: Sequence["Receipt"]) -> None:
        """Change the records of jobs that have a `sequence`, which are now about to be stored."""

    def before_sending(self, receipts: Sequence["Receipt"]) -> None:
        """These jobs have a `sequence` and are stored. To refuse one, set its `error`."""

    def on_withdrawn(self, records: Sequence[Record]) -> None:
        """The enqueue of these records failed, and they are now tombstones."""

    def holds_up_others(self, record: Record) -> bool:
        """Whether later jobs wait for this dead one, which can then be cancelled."""
        return False

    def describe_death(self, record: Record) -> str:
        """A line for a dead job's alert, or nothing."""
        return ""


def features() -> list[SequenceFeature]:
    return [feature for feature in extensions.features if isinstance(feature, SequenceFeature)]
