"""A breakage: concurrency limits as release 0.1.0 had them, with a slot kept for each woken job.

It works until a limit is lowered. The limit's stored count then goes on waking as many jobs as it
did, and each finds the lower limit full of the slots that are kept for the others.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from erelong.engine import blocking, extensions
from erelong.engine.run.admission import Permit
from erelong.model.states import Block
from erelong.store import ledger
from erelong.util import clock
from simulation import jobs

_KIND = "concurrency"
_KEPT_FOR = 15 * clock.MINUTE


@dataclass
class Slots:
    """In memory, so that the faults of calls are not what strands a job."""

    count: int = 0  # written only by a job that gets a slot
    holders: dict = field(default_factory=dict)  # until when each job's slot is held, or kept
    line: list = field(default_factory=list)

    def others(self, job_id=""):
        return {who: t for who, t in self.holders.items() if t > clock.now() and who != job_id}

    def promote(self):
        for job_id in [one for one in self.line if one not in self.others()]:
            if len(self.others()) < self.count and job_id in self.line:
                self.line.remove(job_id)
                self.holders[job_id] = clock.now() + _KEPT_FOR
                record = ledger.record(job_id)
                if record and record.waits_for:
                    blocking.unblock([record])
                else:
                    self.holders.pop(job_id, None)


@dataclass
class Slot(Permit):
    slots: Slots
    job_id: str

    def release(self):
        self.slots.holders.pop(self.job_id, None)
        self.slots.promote()


class ReservedSlots(extensions.Feature):
    blocks = (_KIND,)

    def gates(self, spec):
        return spec.concurrency is not None

    def admit(self, record, admission):
        if not (limit := admission.spec.concurrency):
            return record
        name = admission.name_of(limit)
        slots = _limits()[name]
        if len(slots.others(record.id)) < limit.count:
            slots.count, slots.holders[record.id] = limit.count, admission.host.lease()
            admission.permits[_KIND] = Slot(slots, record.id)
            return record
        blocking.block(record, Block(_KIND, name), due=True)
        slots.line.append(record.id)
        slots.promote()
        return None

    def recheck(self, records):
        for name in sorted({record.blocked.key for record in records}):
            _limits()[name].promote()


def _limits():
    return jobs.world.state.setdefault("reserved slots", defaultdict(Slots))


def keep_slots_for_woken_jobs(patch):
    features = [ReservedSlots() if _KIND in one.blocks else one for one in extensions.features]
    patch.setattr(extensions, "features", features)
