"""The ledger's table. It evaluates the expressions that it is sent, and knows no others."""

import re
from collections import defaultdict

from erelong.util.clock import DAY, MINUTE, SECOND
from simulation.network import Refusal

_TERMS = {
    re.compile(r"attribute_not_exists\((\w+)\)"): lambda found: found is None,
    re.compile(r"(\w+) = (:\w+)"): lambda found, value: found == value,
    re.compile(r"(\w+) > (:\w+)"): lambda found, value: found > value,
    re.compile(r"(\w+) BETWEEN (:\w+) AND (:\w+)"): lambda found, low, high: low <= found <= high,
}


def holds(expression, values, item):
    """Whether `item` meets an expression made of `_TERMS`, joined by AND."""
    for term in re.split(r" AND (?!:)", expression):
        [(match, test)] = [
            (m, test) for form, test in _TERMS.items() if (m := form.fullmatch(term))
        ]
        name, *operands = match.groups()
        if not test(item.get(name, {}).get("S"), *(values[one]["S"] for one in operands)):
            return False
    return True


class DynamoDB:
    def __init__(self, world):
        self._world, self._kernel = world, world.kernel
        self._partitions = defaultdict(dict)
        self.index = defaultdict(dict)
        self._listed = {}  # for each key, its shard in the index and when that last catches up

    def get_item(self, Key, ConsistentRead, **_):
        assert ConsistentRead
        item = self._find(Key)
        return {"Item": item} if item else {}

    def batch_get_item(self, RequestItems):
        [(table, request)] = RequestItems.items()
        assert request["ConsistentRead"]
        items, left = [], []
        for key in request["Keys"]:
            if self._world.weather.strikes("batch entry refused"):
                left.append(key)
            elif item := self._find(key):
                items.append(item)
        return {"Responses": {table: items}, "UnprocessedKeys": left and {table: {"Keys": left}}}

    def put_item(self, Item, **request):
        self._check(Item, request)
        self._write(Item, Item)
        return {}

    def delete_item(self, Key, **request):
        self._check(Key, request)
        self._write(Key, None)
        return {}

    def batch_write_item(self, RequestItems):
        [(table, requests)] = RequestItems.items()
        left = []
        for request in requests:
            if self._world.weather.strikes("batch entry refused"):
                left.append(request)
            else:
                self.put_item(**request["PutRequest"])
        return {"UnprocessedItems": {table: left} if left else {}}

    def stored_keys(self):
        return [(name, item) for name, items in self._partitions.items() for item in items]

    def is_empty(self, request):
        return not self._candidates(request)

    def query(self, **request):
        condition = request["KeyConditionExpression"], request["ExpressionAttributeValues"]
        order = "place" if "IndexName" in request else "sk"
        items = [item for item in self._candidates(request).values() if holds(*condition, item)]
        items.sort(
            key=lambda item: item[order]["S"], reverse=not request.get("ScanIndexForward", 1)
        )
        return {"Items": items[: request["Limit"]]}

    def _candidates(self, request):
        values = request["ExpressionAttributeValues"]
        if "IndexName" in request:
            return self.index.get(values[":lane"]["S"], {})
        return self._partitions.get(values[":pk"]["S"], {})

    def _find(self, key):
        return self._partitions[key["pk"]["S"]].get(key["sk"]["S"])

    def _check(self, key, request):
        old, condition = self._find(key), request.get("ConditionExpression")
        if condition and not holds(condition, request.get("ExpressionAttributeValues"), old or {}):
            self._kernel.note("condition failed", key["pk"]["S"])
            shown = old and request.get("ReturnValuesOnConditionCheckFailure") == "ALL_OLD"
            raise Refusal("ConditionalCheckFailedException", **({"Item": old} if shown else {}))

    def _write(self, key, item):
        kernel, partition, name = self._kernel, key["pk"]["S"], key["sk"]["S"]
        if item:
            self._partitions[partition][name] = item
        else:
            self._partitions[partition].pop(name, None)
        self._world.journal.written(partition, name, item and item["body"]["S"])
        if item and "expires" in item:
            left = max(int(item["expires"]["N"]) * SECOND - kernel.now, 0)
            kernel.after(left + kernel.between(SECOND, 2 * DAY), self._expire, item)
        self._relist((partition, name), item)

    def _expire(self, item):
        if self._find(item) is item:
            self._world.weather.injected["item expired"] += 1
            self._write(item, None)

    def _relist(self, key, item):
        kernel = self._kernel
        old, caught_up = self._listed.get(key, (None, 0))
        new = item["lane"]["S"] if item and "lane" in item else None
        if old or new:
            longest = 20 * MINUTE if self._world.weather.strikes("index lagging") else SECOND
            lag = max(kernel.between(longest // 1000, longest), caught_up - kernel.now)
            self._listed[key] = new, kernel.now + lag
            kernel.after(lag, self._catch_up, key, old, new, item)

    def _catch_up(self, key, old, new, item):
        if old:
            del self.index[old][key]
        if new:
            self.index[new][key] = item
            self._world.ticks.expect(item)
