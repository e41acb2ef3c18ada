"""Whether a call in `async def` is awaited, so that one name serves with `await` and without.

A durable call's value can be None or False, which cannot also be awaitable. So the call looks at
the instruction that its caller will run next.
"""

import dis
import functools
import inspect
from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise, takewhile
from types import CodeType, FrameType

_SKIPPED = ("EXTENDED_ARG", "NOP", "LOAD_CONST", "LOAD_SMALL_INT")  # as in `call() == 1`
_USES_THE_VALUE = (
    *("POP_", "STORE_", "UNPACK_", "COPY", "SWAP", "RETURN_VALUE"),
    *("LOAD_ATTR", "LOAD_METHOD", "BINARY_", "UNARY_", "COMPARE_OP", "IS_OP", "CONTAINS_OP"),
    *("TO_BOOL", "JUMP_IF_", "GET_ITER", "LIST_EXTEND", "FORMAT_", "CONVERT_VALUE"),
)
_TAKES_AWAITABLES = ("gather", "create_task", "ensure_future", "as_completed")
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
_LOADS_AN_ARGUMENT = ("LOAD_FAST", "LOAD_DEREF", "PUSH_NULL")


class Use(Enum):
    AWAITED = auto()
    PLAIN = auto()  # it is assigned, tested, looked into or dropped
    AWAITED_LATER = auto()  # through a variable, or by something such as `gather`
    PASSED_ON = auto()  # to a function or a list, so the code around it decides
    RETURNED = auto()  # by a plain function, whose own caller decides


def use_in(frame: FrameType) -> Use:
    """What becomes of the result of the call that `frame` is making: one of the first three."""
    use = _use_at(frame.f_code, frame.f_lasti)
    while use is Use.RETURNED and frame.f_back:
        frame = frame.f_back
        use = _use_at(frame.f_code, frame.f_lasti)
    if use is not Use.PASSED_ON:
        return use
    while frame.f_code.co_name in _COMPREHENSIONS and frame.f_back:
        if _may_await(frame.f_code, frame.f_lasti):
            break
        frame = frame.f_back
    return Use.AWAITED_LATER if _may_await(frame.f_code, frame.f_lasti) else Use.PLAIN


@functools.lru_cache(maxsize=1024)
def _may_await(code: CodeType, offset: int) -> bool:
    """Whether the call is inside an `await` expression, or its function gathers or makes tasks."""
    line = next(line for _, end, line in code.co_lines() if offset < end) or 0
    return any(name in code.co_names for name in _TAKES_AWAITABLES) or any(
        (one.positions.lineno or 0) <= line <= (one.positions.end_lineno or 0)
        for one in dis.get_instructions(code)
        if one.opname == "GET_AWAITABLE" and one.offset > offset and one.positions
    )


@functools.lru_cache(maxsize=1024)
def _use_at(code: CodeType, offset: int) -> Use:
    instructions = [one for one in dis.get_instructions(code) if one.opname not in _SKIPPED]
    following = next(one for one in instructions if one.offset > offset)
    if following.opname == "GET_AWAITABLE":
        return Use.AWAITED
    if following.opname == "RETURN_VALUE" and not code.co_flags & inspect.CO_COROUTINE:
        return Use.RETURNED
    if following.opname.startswith("STORE_") and following.argval in _awaited_names(instructions):
        return Use.AWAITED_LATER
    return Use.PLAIN if following.opname.startswith(_USES_THE_VALUE) else Use.PASSED_ON


def _awaited_names(instructions: list[dis.Instruction]) -> Iterator[object]:
    """The variables in `await name` and `gather(name, other)`."""
    for index, (one, following) in enumerate(pairwise(instructions), 1):
        if following.opname == "GET_AWAITABLE":
            yield one.argval
        elif one.argval in _TAKES_AWAITABLES:
            rest = instructions[index:]
            for load in takewhile(lambda it: it.opname.startswith(_LOADS_AN_ARGUMENT), rest):
                yield from load.argval if isinstance(load.argval, tuple) else [load.argval]
