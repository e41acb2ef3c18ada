"""The API's requests and answers. The routes use these types, and OpenAPI's schemas come from them.

The views of a job are in `admin`, since the CLI and the dashboard show them too.
"""

from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta, Struct

from erelong.admin.detail import Detail
from erelong.admin.fallout import AlsoCancelled
from erelong.admin.jobs import CURSOR, Json
from erelong.admin.views import Time
from erelong.model import bounds
from erelong.model.states import State
from erelong.util import clock

MAX_PAGE = 200

Key = Annotated[str, Meta(min_length=1, max_length=bounds.MAX_KEY_LENGTH)]
Empty = Annotated[list[Any], Meta(max_length=0, description="PHP writes an empty object as []")]
_Id = Annotated[str, Meta(min_length=1, max_length=80)]
_Tag = Annotated[str, Meta(min_length=1, max_length=bounds.MAX_TAG_LENGTH)]
_Queue = Annotated[str, Meta(pattern="^[A-Za-z0-9_-]{1,60}$", examples=["default"])]
_Seconds = Annotated[float, Meta(ge=0, le=bounds.MAX_WAIT // clock.SECOND)]
_Moment = Annotated[str | float, Meta(description="An RFC 3339 time, or seconds since 1970")]
_Bound = Annotated[Key, Meta(description="An RFC 3339 time or date, 2h (ago), or +2h")]


class JobOptions(Struct):
    """What a new job takes beside `job` and `data`. `outside.read` checks the values."""

    delay: Annotated[_Seconds | str, Meta(description="Seconds, or such as PT90S")] | None = None
    at: _Moment | None = None
    available_at: _Moment | None = None
    deadline: _Moment | None = None
    queue: _Queue | None = None
    tags: Annotated[list[_Tag], Meta(max_length=bounds.MAX_TAGS)] | None = None
    context: Json | Empty | None = None
    max_attempts: Annotated[int, Meta(ge=1, le=bounds.MAX_ATTEMPTS)] | None = None
    maxTries: Annotated[Any, Meta(description="Another name for max_attempts")] = None


class NewTime(Struct, forbid_unknown_fields=True):
    """Give one of the two."""

    delay: Annotated[_Seconds | str, Meta(description="Seconds, or such as PT90S")] | None = None
    at: _Moment | None = None


class NewSchedule(Struct, forbid_unknown_fields=True):
    job: Key
    cron: Annotated[str, Meta(description="Five fields", examples=["0 9 * * *"])]
    data: Json | Empty | None = None
    tz: Annotated[str, Meta(description="An IANA time zone")] | None = "UTC"
    until: _Moment | None = None
    queue: _Queue | None = None
    tags: Annotated[list[_Tag], Meta(max_length=bounds.MAX_TAGS)] | None = None
    context: Json | Empty | None = None


class ScheduleQuery(Struct):
    prefix: Annotated[str, Meta(description="What their keys start with")] = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 50
    cursor: str = ""


class Unscheduled(Struct):
    key: str


class DryRunQuery(Struct):
    dry_run: bool = False


class Filters(Struct, forbid_unknown_fields=True):
    """`since` and `until` bound the time that a job ended or is next due."""

    job: Key | None = None
    queue: Key | None = None
    error: Annotated[Key, Meta(description="The type of its latest error")] | None = None
    tag: Key | None = None
    tenant: Key | None = None
    since: _Bound | None = None
    until: _Bound | None = None


class ListQuery(Filters):
    state: State | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 50
    cursor: Annotated[str, Meta(pattern=f"^{CURSOR}$")] = ""


class Redrive(Filters):
    """Give `ids`, a filter or `all`."""

    ids: Annotated[list[_Id], Meta(min_length=1, max_length=bounds.MAX_HTTP_BATCH)] | None = None
    all: bool | None = None
    dry_run: bool | None = None


class Accepted(Struct):
    id: str
    state: State
    created: bool


class AcceptedJobs(Struct):
    jobs: list[Accepted]


class ValidJobs(Struct):
    valid: int


class Signalled(Struct):
    id: str
    name: str


@dataclass(frozen=True, slots=True)
class Cancelled(Detail):
    also_cancelled: AlsoCancelled


class Redriven(Struct):
    """Send `until` with the next call, so that a job that has died again is left dead."""

    redriven: list[str]
    failed: list[str]
    skipped: list[str]
    reasons: dict[str, str]
    warnings: Annotated[list[str], Meta(description="Such as that a queue is paused")]
    more: bool
    until: Time


class Problem(Struct):
    """An error, as RFC 9457 describes it. Some have further keys."""

    type: str
    title: str
    status: int
    detail: str
