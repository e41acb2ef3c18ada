"""Reading moto's copy of the ledger directly, and expiring its items as DynamoDB would."""

from collections.abc import Callable
from typing import Any

from moto.dynamodb.models import dynamodb_backends

from erelong.aws.table import INDEX, to_row
from erelong.local.gate import Call, Interceptor, Proceed
from erelong.local.template import ACCOUNT, REGION
from erelong.model.document import from_row
from erelong.model.record import Record, is_record
from erelong.util import clock

_READS = ("Query", "GetItem")


class LocalLedger:
    def __init__(self, name: str, gate: Interceptor) -> None:
        self._name, self._gate = name, gate
        self.watchers: list[Callable[[Record], None]] = []
        self._shards: set[str] | None = None  # those that have entries, until the next write

    def listed(self) -> list[tuple[str, int]]:
        """The lane and time of each index entry."""
        return [
            (attrs["lane"].value.partition("#")[0], int(attrs["place"].value[:17]))
            for attrs in self._items()
            if "lane" in attrs
        ]

    def records(self) -> list[Record]:
        """Every job's record, in no order."""
        found = [_record({k: {"S": attrs[k].value} for k in _ROW}) for attrs in self._items()]
        return [record for record in found if record and not record.deleted]

    def expire(self) -> None:
        """Delete expired items, which moto does not do, as early as DynamoDB might."""
        now = clock.now() / clock.SECOND
        with self._gate.lock:
            for attrs in self._items():
                if "expires" in attrs and int(attrs["expires"].value) < now:
                    self._table.delete_item(attrs["pk"], attrs["sk"])

    def middleware(self, call: Call, proceed: Proceed) -> Any:
        if call.service != "dynamodb":
            return proceed()
        with self._gate.lock:
            if call.params.get("IndexName") == INDEX and self._is_empty(call):
                # Most shards are empty, and moto would read the whole table to find that out.
                return {"Items": [], "Count": 0, "ScannedCount": 0}
            if call.operation not in _READS:
                self._shards = None
            answer = proceed()
            for record in filter(None, map(_record, self._written(call) if self.watchers else ())):
                for watcher in self.watchers:
                    watcher(record)
            return answer

    def _is_empty(self, call: Call) -> bool:
        if self._shards is None:
            self._shards = {attrs["lane"].value for attrs in self._items() if "lane" in attrs}
        shard = call.params.get("ExpressionAttributeValues", {}).get(":lane")
        return bool(shard) and shard["S"] not in self._shards

    def _written(self, call: Call) -> list[Any]:
        if call.operation == "PutItem":
            return [call.params["Item"]]
        writes = call.params["RequestItems"] if call.operation == "BatchWriteItem" else {}
        return [w["PutRequest"]["Item"] for w in writes.get(self._name, []) if "PutRequest" in w]

    @property
    def _table(self) -> Any:
        self._gate.prepare("dynamodb")
        return dynamodb_backends[ACCOUNT][REGION].get_table(self._name)

    def _items(self) -> list[dict[str, Any]]:
        with self._gate.lock:
            return [item.attrs for item in self._table.all_items()]


_ROW = ("pk", "sk", "body", "etag")


def _record(item: dict[str, Any]) -> Record | None:
    row = to_row(item) if "etag" in item else None
    return from_row(Record, row) if row and is_record(row.key) else None
