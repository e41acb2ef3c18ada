"""Which jobs of a chain or a batch can no longer run once one of them is stopped."""

from erelong.features.workflows import batches
from erelong.features.workflows.links import GATE, Links
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger


def ending_with(record: Record) -> list[str]:
    links = Links.of(record)
    if record.state is State.RUNNING:  # it may yet succeed, and then its flow goes on
        return []
    if batches.is_start(record):
        return [links.batch]
    if record.job == GATE:
        start = ledger.record(batches.start_id(links.batch))
        members = [batches.member_id(links.batch, index) for index in range(links.size)]
        never_begins = [batches.complete_id(links.batch)] if start and start.waits_for else []
        return [*members, *never_begins, *batches.needing_success(record)]
    if links.member:  # the other members go on
        gate = ledger.record(links.member.batch)
        return batches.needing_success(gate) if gate else []
    return [links.next_job] if links.next_job else []
