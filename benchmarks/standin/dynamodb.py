"""DynamoDB, with writes metered as AWS bills them and throttled as a partition does."""

import time
from collections import Counter, defaultdict

from benchmarks.standin import conditions
from benchmarks.standin.refusal import Json, Refusal

Key = tuple[str, str]

_INDEXED = ("lane", "place")
_PROJECTED = ("pk", "sk", *_INDEXED, "job", "queue", "error", "tenant")
_PARTITION_UNITS = 1000  # of writes, in one second


class DynamoDB:
    """One table, for Erelong's ledger (`pk`, `sk`) or for Powertools' records (`id`)."""

    def __init__(self, counts: Counter[str]) -> None:
        self.items: dict[Key, Json] = {}
        self.writes: Counter[str] = Counter()  # by partition of the table
        self.peak_units = 0  # the most that any partition was asked for in one second
        self._second = 0
        self._asked: Counter[str] = Counter()  # units in that second, by partition
        self._groups: dict[tuple[str, str], dict[str, Json]] = defaultdict(dict)
        self._counts = counts

    def GetItem(self, request: Json) -> Json:
        item = self.items.get(_key(request["Key"]))
        self._counts["read units"] += _units(item, 4096) or 1
        return {"Item": item} if item else {}

    def BatchGetItem(self, request: Json) -> Json:
        ((table, wanted),) = request["RequestItems"].items()
        if len(wanted["Keys"]) > 100:
            raise Refusal("ValidationException")
        found = (self.GetItem({"Key": key}).get("Item") for key in wanted["Keys"])
        return {"Responses": {table: list(filter(None, found))}}

    def PutItem(self, request: Json) -> Json:
        return self._write(_key(request["Item"]), request["Item"], request)

    def DeleteItem(self, request: Json) -> Json:
        return self._write(_key(request["Key"]), None, request)

    def UpdateItem(self, request: Json) -> Json:
        item = dict(self.items.get(_key(request["Key"])) or request["Key"])
        for assignment in request["UpdateExpression"].removeprefix("SET ").split(", "):
            name, value = assignment.split(" = ")
            attribute = request["ExpressionAttributeNames"][name]
            item[attribute] = request["ExpressionAttributeValues"][value]
        return self._write(_key(item), item, request)

    def BatchWriteItem(self, request: Json) -> Json:
        ((table, writes),) = request["RequestItems"].items()
        if len(writes) > 25:
            raise Refusal("ValidationException")
        throttled = []
        for write in writes:
            try:
                self.PutItem(write["PutRequest"])
            except Refusal:
                throttled.append(write)
        return {"UnprocessedItems": {table: throttled} if throttled else {}}

    def Query(self, request: Json) -> Json:
        given = {name: v["S"] for name, v in request["ExpressionAttributeValues"].items()}
        if "IndexName" in request:
            group = self._groups["lane", given[":lane"]]
            places = [place for place in group if given[":low"] <= place <= given[":high"]]
        else:
            group = self._groups["pk", given[":pk"]]
            places = [place for place in group if place > given[":after"]]
        places.sort(reverse=not request.get("ScanIndexForward", True))
        items = [group[place] for place in places[: request["Limit"]]]
        units = -(-sum(map(_size, items)) // 4096) or 1
        # An index is read eventually consistently, at half the price.
        self._counts["read units"] += units / 2 if "IndexName" in request else units  # type: ignore[assignment]
        return {"Items": items, "Count": len(items)}

    def stored_bytes(self) -> int:
        """AWS adds 100 bytes to each item and each index entry."""
        stored = [*self.items.values(), *filter(None, map(_projection, self.items.values()))]
        return sum(_size(item) + 100 for item in stored)

    def _write(self, key: Key, new: Json | None, request: Json) -> Json:
        old = self.items.get(key)
        units = max(_units(old), _units(new), 1)
        self._throttle(key[0], units)
        self.writes[key[0]] += 1
        self._counts["write units"] += units  # also if its condition fails
        if not conditions.holds(request, old):
            self._counts["failed writes"] += 1
            shown = old and request.get("ReturnValuesOnConditionCheckFailure") == "ALL_OLD"
            raise Refusal("ConditionalCheckFailedException", **({"Item": old} if shown else {}))
        if new:
            self.items[key] = self._groups["pk", key[0]][key[1]] = new
        elif old:
            del self.items[key], self._groups["pk", key[0]][key[1]]
        self._index(_projection(old), _projection(new))
        return {}

    def _throttle(self, partition: str, units: int) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._asked = second, Counter()
        self._asked[partition] += units
        self.peak_units = max(self.peak_units, self._asked[partition])
        if self._asked[partition] > _PARTITION_UNITS:
            self._counts["throttled writes"] += 1
            raise Refusal("ProvisionedThroughputExceededException")

    def _index(self, old: Json | None, new: Json | None) -> None:
        if old == new:
            return
        moved = not (old and new) or any(old[name] != new[name] for name in _INDEXED)
        self._counts["write units"] += _units(old) + _units(new) if moved else _units(new)
        if old:
            del self._groups["lane", old["lane"]["S"]][old["place"]["S"]]
        if new:
            self._groups["lane", new["lane"]["S"]][new["place"]["S"]] = new


def _key(item: Json) -> Key:
    return (item["pk"]["S"], item["sk"]["S"]) if "pk" in item else (item["id"]["S"], "")


def _projection(item: Json | None) -> Json | None:
    return {n: item[n] for n in _PROJECTED if n in item} if item and "lane" in item else None


def _size(item: Json) -> int:
    return sum(len(n) + len(text.encode()) for n, typed in item.items() for text in typed.values())


def _units(item: Json | None, unit: int = 1024) -> int:
    return -(-_size(item) // unit) if item else 0
