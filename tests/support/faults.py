"""Making the local stack's AWS calls fail, and seeing which were made."""

import threading


class Faults:
    def __init__(self, stack):
        self.calls = []
        self._rules = []
        self._lock = threading.Lock()
        stack.gate.middleware.insert(0, self._intercept)

    def fail(self, *operations, times=1, after=False, when=lambda call: True):
        """Refuse the next matching calls. With `after`, they take effect but the answer is lost."""
        rule = {"operations": operations, "left": times, "after": after, "when": when}
        self._rules.append(rule)
        return rule

    def heal(self):
        self._rules.clear()

    def count(self, *operations):
        return sum(call.operation in operations for call in self.calls)

    def _intercept(self, call, proceed):
        with self._lock:
            self.calls.append(call)
            rule = next((rule for rule in self._rules if self._applies(rule, call)), None)
            if rule:
                rule["left"] -= 1
        if rule is None:
            return proceed()
        if rule["after"]:
            proceed()
        raise call.refusal("InternalError", "injected fault")

    @staticmethod
    def _applies(rule, call):
        return rule["left"] > 0 and call.operation in rule["operations"] and rule["when"](call)
