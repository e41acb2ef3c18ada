"""What Erelong's consumer does, put together from Powertools as its documentation shows."""

from collections.abc import Callable
from typing import Any

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)
from pydantic import BaseModel

from benchmarks.entrants.work import work

logger = Logger(service="bench")
metrics = Metrics(namespace="Bench")
processor = BatchProcessor(event_type=EventType.SQS)
config = IdempotencyConfig(event_key_jmespath="messageId")
store = DynamoDBPersistenceLayer(table_name="idempotency")


class Work(BaseModel):
    number: int
    ms: int
    text: str


Perform = Callable[..., None]  # takes `record`


def once(body: Callable[[int, int], None]) -> Perform:
    @idempotent_function(data_keyword_argument="record", config=config, persistence_store=store)
    def perform(record: SQSRecord) -> None:
        job = Work.model_validate_json(record.body)
        body(job.number, job.ms)
        logger.info("attempt", message_id=record.message_id)
        metrics.add_metric("Succeeded", "Count", 1)

    return perform  # type: ignore[no-any-return]


def consumer(start: Callable[[dict[str, Any]], Perform]) -> Any:
    """`start` is given the event, and returns what the processor calls for each record."""

    @logger.inject_lambda_context
    @metrics.log_metrics
    def handler(event: dict[str, Any], context: Any) -> Any:
        config.register_lambda_context(context)
        return process_partial_response(event, start(event), processor, context)

    return handler


perform = once(work)
handler = consumer(lambda _: perform)
