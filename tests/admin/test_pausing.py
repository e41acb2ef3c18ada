"""Lambda refuses to update an event source mapping while an earlier change is under way."""

import pytest

from erelong import ErelongError
from erelong.admin import queues
from erelong.util import clock


def in_transition(stack, state, seconds, *, listed=True):
    """With `listed` false, the listing lags, and only the update shows the transition."""
    until = clock.now() + clock.span(seconds)

    def busy(call, proceed):
        if clock.now() >= until:
            return proceed()
        if call.operation == "UpdateEventSourceMapping":
            raise call.refusal("ResourceInUseException", "The mapping is in use.")
        answer = proceed()
        if call.operation == "ListEventSourceMappings" and listed:
            answer["EventSourceMappings"][0]["State"] = state
        return answer

    stack.gate.middleware.insert(0, busy)


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("state", ["Creating", "Enabling", "Updating"])
def test_pause_waits_for_the_mapping(stack, state, listed):
    in_transition(stack, state, 45, listed=listed)
    queues.pause("low")
    assert not stack.poller("low").enabled


def test_resume_straight_after_a_pause_waits_for_the_mapping(stack):
    queues.pause("low")
    in_transition(stack, "Disabling", 45)
    queues.resume("low")
    assert stack.poller("low").enabled


def test_a_mapping_that_never_settles_is_named_and_the_queue_is_not_called_paused(stack):
    in_transition(stack, "Updating", 3600)
    with pytest.raises(ErelongError, match="'low' for over 5 minutes"):
        queues.pause("low")
    assert not any(queue["paused"] for queue in queues.overview()["queues"])
