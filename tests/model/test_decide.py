"""Every guard in `decide` has a row that fails without it."""

import pytest

from erelong.model.decide import Decision, decide
from erelong.model.record import NO_DATA, Record
from erelong.model.states import FINISHED, WAITING, Block, State

NOW = 1000
HELD, BOOKED = Block("job"), Block("rate_limit", until=NOW)
ROWS = [
    *(
        row
        for state in sorted(FINISHED)
        for row in [
            (state, {}, Decision.DROP),
            (state, {"needs_cleanup": True}, Decision.FINALIZE),
            (state, {"blocked": HELD}, Decision.DROP),  # a cancelled job keeps its block
            (state, {"lease_until": NOW + 1}, Decision.DROP),
        ]
    ),
    (State.DEAD, {}, Decision.REPORT),
    (State.DEAD, {"alerted": True}, Decision.REPORT),
    (State.DEAD, {"reported": True}, Decision.DROP),
    (State.RUNNING, {"lease_until": NOW + 1}, Decision.LEAVE),
    (State.RUNNING, {"lease_until": NOW}, Decision.RECOVER),
    (State.RUNNING, {"lease_until": NOW, "cancelling": True}, Decision.RECOVER),
    *(
        row
        for state in sorted(WAITING)
        for row in [
            (state, {}, Decision.RUN),
            (state, {"available_at": NOW + 1}, Decision.WAIT),
            (state, {"lease_until": NOW + 1}, Decision.WAIT),  # a timed-out attempt still runs
            (state, {"sweep_at": NOW + 1}, Decision.RUN),
            (state, {"blocked": HELD}, Decision.RECHECK),
            (state, {"blocked": HELD, "available_at": NOW + 1}, Decision.RECHECK),
            (state, {"blocked": BOOKED}, Decision.RUN),
            (
                state,
                {"blocked": Block("rate_limit", until=NOW + 1), "available_at": NOW + 1},
                Decision.WAIT,
            ),
        ]
    ),
]


@pytest.mark.parametrize(("state", "fields", "expected"), ROWS)
def test_the_record_and_the_time_decide(state, fields, expected):
    times = {"enqueued_at": 1, "scheduled_for": 1, "available_at": NOW}
    record = Record(id="a", job="Job", data=NO_DATA, queue="default", state=state, **times)
    assert decide(record.but(**fields), NOW) is expected


def test_a_message_for_a_job_with_no_record_is_dropped():
    assert decide(None, NOW) is Decision.DROP


def test_every_state_and_decision_has_a_row():
    assert {state for state, _, _ in ROWS} == set(State)
    assert {decision for _, _, decision in ROWS} == set(Decision)
