"""The Powertools consumer once it has started: as documented, and with a pool of ten threads."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSEvent

from benchmarks.entrants.harness import time_batch
from benchmarks.entrants.powertools_consumer import Perform, consumer, handler, perform

_pool = ThreadPoolExecutor(10)


def _side_by_side(event: dict[str, Any]) -> Perform:
    """Every job starts at once, and the processor collects their outcomes in turn."""
    started = {one.message_id: _pool.submit(perform, record=one) for one in SQSEvent(event).records}
    return lambda record: started[record.message_id].result()


_threaded = consumer(_side_by_side)


def batch() -> float:
    return time_batch(handler)


def threaded_batch() -> float:
    return time_batch(_threaded)
