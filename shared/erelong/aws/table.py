"""The ledger's rows in DynamoDB."""

from collections.abc import Sequence
from typing import Any

from erelong.aws.clients import call, response_of
from erelong.model.document import Entry, Key, Row
from erelong.model.errors import ServiceError
from erelong.model.ports import Conflict
from erelong.util import clock, threads
from erelong.util.chunks import chunks

INDEX = "lanes"
_SUMMARY = ("job", "queue", "error", "tenant")
_BATCH = 25
_READ_BATCH = 100
_BATCH_TRIES = 8

Item = dict[str, dict[str, str]]


class DynamoTable:
    def __init__(self, name: str) -> None:
        self.name = name

    def get(self, key: Key) -> Row | None:
        return to_row(self._call("get_item", Key=_key(key), ConsistentRead=True).get("Item"))

    def get_many(self, keys: Sequence[Key]) -> list[Row]:
        batches = threads.each(self._get_batch, chunks(list(dict.fromkeys(keys)), _READ_BATCH))
        return [row for items in batches for row in map(to_row, items) if row]

    def put(self, row: Row, expected: str | None) -> None:
        self._conditionally("put_item", expected, Item=to_item(row))

    def delete(self, key: Key, expected: str) -> None:
        self._conditionally("delete_item", expected, Key=_key(key))

    def put_many(self, rows: Sequence[Row]) -> None:
        latest = {row.key: row for row in rows}  # DynamoDB refuses a batch that repeats a key
        threads.each(self._put_batch, chunks(list(latest.values()), _BATCH))

    def partition(self, partition: str, after: str, limit: int) -> list[Row]:
        items = self._query(
            limit,
            KeyConditionExpression="pk = :pk AND sk > :after",
            ExpressionAttributeValues={":pk": {"S": partition}, ":after": {"S": after or " "}},
            ConsistentRead=True,
        )
        return [row for row in map(to_row, items) if row]

    def shard(self, shard: str, low: str, high: str, limit: int, reverse: bool) -> list[Entry]:
        if low > high:  # DynamoDB refuses an empty range
            return []
        values = {":lane": {"S": shard}, ":low": {"S": low}, ":high": {"S": high}}
        items = self._query(
            limit,
            IndexName=INDEX,
            KeyConditionExpression="lane = :lane AND place BETWEEN :low AND :high",
            ExpressionAttributeValues=values,
            ScanIndexForward=not reverse,
        )
        return [
            Entry(
                Key(item["pk"]["S"], item["sk"]["S"]),
                item["place"]["S"],
                {name: item[name]["S"] for name in _SUMMARY if name in item},
            )
            for item in items
        ]

    def _query(self, limit: int, **params: Any) -> list[Item]:
        items: list[Item] = []
        while True:  # a page ends at 1 MB, whatever the limit
            page = self._call("query", Limit=limit - len(items), **params)
            items += page["Items"]
            if len(items) >= limit or "LastEvaluatedKey" not in page:
                return items
            params["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def _conditionally(self, operation: str, expected: str | None, **params: Any) -> None:
        if expected is None:
            params["ConditionExpression"] = "attribute_not_exists(pk)"
        else:
            params["ConditionExpression"] = "etag = :etag"
            params["ExpressionAttributeValues"] = {":etag": {"S": expected}}
        try:
            self._call(operation, ReturnValuesOnConditionCheckFailure="ALL_OLD", **params)
        except ServiceError as error:
            if error.code != "ConditionalCheckFailedException":
                raise
            raise Conflict(to_row(response_of(error.__cause__).get("Item"))) from None

    def _get_batch(self, keys: Sequence[Key]) -> list[Item]:
        items: list[Item] = []
        pending = {self.name: {"Keys": list(map(_key, keys)), "ConsistentRead": True}}
        for tries in range(_BATCH_TRIES):
            answer = call("dynamodb", "batch_get_item", RequestItems=pending)
            items += answer["Responses"].get(self.name, ())
            if not (left := answer.get("UnprocessedKeys")):
                return items
            pending[self.name]["Keys"] = left[self.name]["Keys"]
            clock.back_off(0.025 * 2**tries)
        raise ServiceError("DynamoDB is throttling reads of the ledger.")

    def _put_batch(self, rows: Sequence[Row]) -> None:
        pending = {self.name: [{"PutRequest": {"Item": to_item(row)}} for row in rows]}
        for tries in range(_BATCH_TRIES):
            answer = call("dynamodb", "batch_write_item", RequestItems=pending)
            if not (pending := answer.get("UnprocessedItems")):
                return
            clock.back_off(0.025 * 2**tries)
        raise ServiceError("DynamoDB is throttling writes to the ledger.")

    def _call(self, operation: str, **params: Any) -> Any:
        return call("dynamodb", operation, TableName=self.name, **params)


def _key(key: Key) -> Item:
    return {"pk": {"S": key.partition}, "sk": {"S": key.item}}


def to_item(row: Row) -> Item:
    item = {**_key(row.key), "body": {"S": row.body}, "etag": {"S": row.etag}}
    if row.shard:
        listed = {"lane": row.shard, "place": row.position, **row.summary}
        item.update({name: {"S": value} for name, value in listed.items()})
    if row.expires_at:
        item["expires"] = {"N": str(clock.whole_seconds(row.expires_at))}
    return item


def to_row(item: Item | None) -> Row | None:
    if not item:
        return None
    return Row(Key(item["pk"]["S"], item["sk"]["S"]), item["body"]["S"], item["etag"]["S"])
