"""The plans that pages have made, kept here so that a lost answer loses nothing."""

import threading
from collections import OrderedDict

import msgspec

from erelong.admin import filters, plans
from erelong.admin.jobs import Json
from erelong.engine.actions import Action
from erelong.model.errors import InvalidJob
from erelong.util import ids

_MOST_JOBS = 20_000
_KEPT = 20

_plans: OrderedDict[str, tuple[plans.Plan, threading.Lock]] = OrderedDict()


class Selection(msgspec.Struct, forbid_unknown_fields=True):
    action: Action
    ids: list[str] = []
    filter: dict[str, str] = {}


class Step(msgspec.Struct, forbid_unknown_fields=True):
    plan: str
    reached: int  # as the page last heard it


def plan(body: bytes) -> Json:
    chosen = msgspec.json.decode(body, type=Selection)
    wanted = filters.parse(chosen.filter) if chosen.filter else None
    made, plan_id = plans.Plan(chosen.action, chosen.ids, wanted, most=_MOST_JOBS), ids.random()
    _plans[plan_id] = made, threading.Lock()
    if len(_plans) > _KEPT:
        _plans.popitem(last=False)
    about = {"count": len(made.ids), "classes": made.classes(), "more": made.more}
    return {"id": plan_id, "step": plans.STEP, **about, **_brief(made.preview())}


def step(body: bytes) -> Json:
    """A repeat takes no further step, and is told what the first request did."""
    asked = msgspec.json.decode(body, type=Step)
    if not (found := _plans.get(asked.plan)):
        raise InvalidJob("That count is out of date. Start the action again.")
    made, lock = found
    with lock:
        if made.reached == asked.reached:
            made.step()
        report = made.report()
        return {"reached": made.reached, "done": len(report["done"]), **_brief(report)}


def _brief(report: Json) -> Json:
    left = report["failed"] | report["skipped"]
    reason = next(iter(left.values()), None)
    return {"left": len(left), "reason": reason, "consequences": report["consequences"]}
