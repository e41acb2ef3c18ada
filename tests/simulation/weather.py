"""Which faults an episode has, and how often. Leaving some out lets the others reach deeper."""

from collections import Counter

from erelong.util.clock import DAY, HOUR, MINUTE

# The highest chance of each fault, each time that it could happen.
FAULTS = {
    "call refused": 0.08,
    "service flaky": 0.5,
    "answer lost": 0.08,
    "call silently repeated": 0.08,
    "call lands after its caller gave up": 0.03,
    "call stalled": 0.08,
    "outage": 0.003,
    "crash at a call": 0.02,
    "crash in a job": 0.05,
    "batch entry refused": 0.3,
    "message duplicated": 0.5,
    "message early": 0.1,
    "message late": 0.1,
    "message lost": 0.1,
    "acknowledgement lost": 0.2,
    "delivery throttled": 0.7,
    "queue purged": 0.01,
    "execution stopped": 0.3,
    "execution throttled": 0.5,
    "index lagging": 0.3,
    "clock skewed": 1,
    "tick repeated": 0.3,
}
# Those that cost no wake-up, so that the sweeper has nothing to do.
_HARMLESS = (
    *("call silently repeated", "message duplicated", "message early"),
    *("acknowledgement lost", "index lagging", "clock skewed", "tick repeated"),
)
_MILD = 0.2  # the share of episodes that have no others


class Weather:
    def __init__(self, kernel):
        self._kernel, self._roll = kernel, kernel.random.random
        share = kernel.random.choice((0.15, 0.5, 0.5, 1))
        self.chances = {
            fault: most * kernel.random.choice((0.2, 0.5, 1)) if self._roll() < share else 0
            for fault, most in FAULTS.items()
        }
        self.mild = self._roll() < _MILD
        if self.mild:
            self.chances.update(dict.fromkeys(FAULTS.keys() - _HARMLESS, 0))
        self.flaky = kernel.random.choice(("SQS", "SQS", "StepFunctions", "S3", "SNS", "SSM"))
        self.injected = Counter()
        lasts = 0 if self.mild else kernel.random.choice((10 * MINUTE, HOUR, DAY, float("inf")))
        self._clears_at = kernel.now + lasts
        # A message can be two hours late, and the sweeper's pauses double while the faults last.
        self.recovered_at = lasts and self._clears_at + 3 * HOUR + lasts

    @property
    def calm(self):
        """Whether only harmless faults are left, so that no job crashes or hangs either."""
        return self._kernel.now >= self._clears_at

    def strikes(self, fault):
        if self._roll() >= self.chances[fault] or (self.calm and fault not in _HARMLESS):
            return False
        self.injected[fault] += 1
        self._kernel.note("FAULT", fault)
        return True
