"""An exception as text: masked, clipped, and never raising, whatever its class does."""

import traceback
from collections.abc import Callable
from itertools import groupby
from types import TracebackType

from erelong.execution import groups, secrets
from erelong.model import bounds
from erelong.model.directives import Discard, Fail, Retry
from erelong.model.errors import ErelongError
from erelong.model.failure import Failure, failure
from erelong.util.contexts import as_raised, slot
from erelong.util.text import clip

_UNPRINTABLE = "[the exception cannot be shown as text]"
_LEAST = 300  # bytes of each message that a traceback keeps, however many frames it has


def describe(
    job: object, error: BaseException, *, unknown: bool = False, group: BaseException | None = None
) -> Failure:
    """`group` is the one that `error` stands for, whose traceback shows the other members too."""
    error = as_raised(error)
    whole, reason = error if group is None else group, ""
    # A directive that is raised from an error stands for that error, and adds its reason.
    if groups.is_a(error, (Retry, Fail, Discard)) and slot(error, "__cause__") is not None:
        reason = _message(error) if slot(error, "args") not in ((), Retry().args) else ""
        cause = as_raised(slot(error, "__cause__"))
        whole = cause if whole is error and not reason else whole
        error = groups.match(cause, ())[0]
    # Masking comes before the last cut, which could leave too little of a secret to know it by.
    most = 2 * bounds.MAX_TRACEBACK_BYTES
    frames, parts = _traceback(whole)
    texts = [_shortened(text, most) for text in (reason, _message(error), *parts)]
    reason, message, *parts = secrets.mask(job).texts(texts)
    if reason and message:
        reason = f"{clip(reason, bounds.MAX_ERROR_MESSAGE_BYTES // 2)}: "
    path = f"{_name(error, '__module__')}.{_name(error, '__qualname__')}"
    trace = _fitted(frames, parts)
    return failure(_name(error), reason + message, trace, unknown=unknown, path=path)


def fit_to_log(error: Exception) -> Exception:
    """`error`, or if there are secrets about, a stand-in that has its masked traceback."""
    if secrets.mask().secrets == set():
        return error
    failed = describe(None, error)
    return ErelongError(failed.traceback or str(failed))


def _name(error: BaseException, which: str = "__name__") -> str:
    return _text(lambda: vars(type)[which].__get__(type(error)), "")  # not asked of a metaclass


def _message(error: BaseException) -> str:
    return _text(lambda: error, _UNPRINTABLE)


def _text(make: Callable[[], object], otherwise: str) -> str:
    try:
        return str.__str__(str(make()))
    except BaseException:
        return otherwise


def _traceback(error: BaseException) -> tuple[list[bool], list[str]]:
    """Its stretches of frames and of messages, and for each whether it is frames."""
    first: TracebackType | None = slot(error, "__traceback__")
    if first is None:
        return [], []
    # The frames that lead to the user's first one are the same for every job.
    while first.tb_next and _is_plumbing(first.tb_frame.f_globals.get("__name__")):
        first = first.tb_next
    try:
        lines = traceback.format_exception(type(error), error, first)
    except BaseException:
        lines = ["Traceback (most recent call last):\n", *traceback.format_tb(first)]
        lines.append(f"{_name(error)}: {_message(error)}\n")
    stretches = [(frames, "".join(group)) for frames, group in groupby(lines, _is_frame)]
    return [frames for frames, _ in stretches], [text for _, text in stretches]


def _is_plumbing(module: object) -> bool:
    return str(module).partition(".")[0] in ("erelong", "asyncio")


def _is_frame(line: str) -> bool:
    return line[:100].lstrip(" |").startswith('File "')


def _fitted(frames: list[bool], parts: list[str]) -> str:
    """The messages share the room that the frames leave."""
    pairs = list(zip(frames, parts, strict=True))
    taken = sum(len(text) for is_frames, text in pairs if is_frames or len(text) <= _LEAST)
    long = sum(not is_frames and len(text) > _LEAST for is_frames, text in pairs)
    # A tenth is left for JSON's escapes.
    share = max((bounds.MAX_TRACEBACK_BYTES * 9 // 10 - taken) // max(long, 1), _LEAST)
    return "".join(text if is_frames else _shortened(text, share) for is_frames, text in pairs)


def _shortened(text: str, size: int) -> str:
    """Without its middle, since the end may introduce the next exception of a chain."""
    head = clip(text, size // 2)
    rest = text[len(head) - 1 :]
    tail = clip(rest, size // 2, keep_end=True)
    return text if head == text or tail == rest else f"{head} {tail}"
