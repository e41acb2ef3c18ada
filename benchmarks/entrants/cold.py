"""Lambda's runtime, for one invocation. Argument: the handler's name. Input: the messages."""

import importlib
import json
import sys
import time

from benchmarks.entrants import work

messages = json.load(sys.stdin)
module, _, name = sys.argv[1].rpartition(".")
began = time.perf_counter()
answer = getattr(importlib.import_module(module), name)(work.sqs_event(messages), work.Context())
seconds = time.perf_counter() - began
assert answer == {"batchItemFailures": []}, answer
assert len(work.done) == len(messages)
print(json.dumps([seconds, work.peak_megabytes()]))
