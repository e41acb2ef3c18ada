"""A Lambda sandbox: one process that takes invocations of the real consumer, a line at a time."""

import json
import os
import resource
import sys
import time

from erelong.util import clock

resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
replies = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)  # log lines are not replies


class Context:
    aws_request_id = "sandbox"

    def __init__(self):
        self._end = time.monotonic() + int(os.environ["ERELONG_FUNCTION_TIMEOUT"])

    def get_remaining_time_in_millis(self):
        return int((self._end - time.monotonic()) * 1000)


def serve():
    from consumer import handler

    for line in sys.stdin:
        now, event = json.loads(line)
        clock.offset += now - clock.now()
        print(json.dumps(handler(event, Context())), file=replies)


serve()
