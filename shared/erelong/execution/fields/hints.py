"""Reading annotations: the names in strings, and the type variables of generic classes."""

import contextlib
import inspect
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

from erelong.execution.fields.codec import Unresolved, Unsupported

_QUALIFIERS = ("Required", "NotRequired", "ReadOnly", "Final")


class Scope(NamedTuple):
    """Where an annotation was written."""

    module: str
    local: Mapping[str, Any] = {}  # the names of the function that the job is defined in
    names: Mapping[str, Any] = {}  # those that this class or alias adds
    variables: Mapping[Any, Any] = {}  # what each type variable stands for
    owner: Any = None  # what `Self` stands for

    def resolve(self, annotation: Any) -> Any:
        names = {**self.local, **self.names}
        holder = type("_", (), {"__annotations__": {"_": annotation}, "__module__": self.module})
        try:
            hint = typing.get_type_hints(holder, localns=names, include_extras=True)["_"]
            return _filled(hint, self.variables)
        except (NameError, AttributeError) as error:
            raise Unresolved(str(error)) from None
        except (SyntaxError, TypeError) as error:
            raise Unsupported(f"{annotation!r} is not a type: {error}") from None

    def meaning(self, hint: Any) -> Any:
        """For the forms that `resolve` cannot fill in, since `typing` sees no variable in them."""
        if self.owner and special_name(hint) == "Self":
            return self.owner
        unfilled = getattr(hint, "__pydantic_generic_metadata__", {}).get("parameters", ())
        if any(one in self.variables for one in unfilled):
            return hint[tuple(self.variables.get(one, one) for one in unfilled)]
        return type(None) if hint is None else hint

    def inside(self, generic: Any, args: tuple[Any, ...]) -> "Scope":
        """The scope of a class's or an alias's own definition, given its type arguments."""
        declared = getattr(generic, "__type_params__", ())
        parameters = declared or getattr(generic, "__parameters__", ())
        if not all(isinstance(one, TypeVar) for one in parameters):
            raise Unsupported(f"{generic.__name__} takes any number of types. Use a tuple")
        names = {generic.__name__: generic, **{one.__name__: one for one in declared}}
        return Scope(
            generic.__module__, self.local, names, dict(zip(parameters, args, strict=False))
        )


def declarations(kind: type, scope: Scope) -> dict[str, tuple[Any, Scope]]:
    """Each annotation of a class and its bases, unresolved, with the scope that it belongs to."""
    scopes = dict(lineage(kind, scope))
    typed_dict = is_typed_dict(kind)
    found: dict[str, tuple[Any, Scope]] = {}
    nested: dict[str, type] = {}
    for base in reversed(scopes if typed_dict else kind.__mro__):
        nested.update((name, one) for name, one in vars(base).items() if isinstance(one, type))
        own = scopes.get(base, scope)
        for name, annotation in inspect.get_annotations(base).items():
            # A TypedDict repeats the annotations of its bases as its own.
            if not (typed_dict and name in found and found[name][0] is annotation):
                found[name] = annotation, own._replace(names={**own.names, **nested})
    return found


def lineage(kind: type, scope: Scope) -> Iterator[tuple[type, Scope]]:
    """The class and its bases, each with the types that its variables stand for."""
    yield kind, scope
    # Only `__orig_bases__` has the bases' type arguments, and a TypedDict's bases at all.
    bases = (*kind.__bases__, *vars(kind).get("__orig_bases__", ()))
    for origin, base in {get_origin(base) or base: base for base in bases}.items():
        if isinstance(origin, type) and origin is not typing.Generic:
            args = tuple(scope.resolve(arg) for arg in get_args(base))
            yield from lineage(origin, scope.inside(origin, args))


def _filled(hint: Any, variables: Mapping[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return variables.get(hint, hint)
    # With no origin it is a bare generic class, whose variables are its own.
    if variables and get_origin(hint) and (parameters := getattr(hint, "__parameters__", ())):
        return hint[tuple(variables.get(one, one) for one in parameters)]
    return hint


@contextlib.contextmanager
def naming(kind: type, field: str) -> Iterator[None]:
    """Says which field a type was refused for."""
    try:
        yield
    except Unsupported as error:
        raise type(error)(f"{kind.__name__}.{field}: {str(error)[-1000:]}") from None
    except RecursionError:
        raise Unsupported(f"{kind.__name__}.{field}: its type never ends") from None


def value_of(alias: Any) -> Any:
    try:
        return alias.__value__  # a `type` statement is evaluated only now
    except (NameError, AttributeError) as error:
        raise Unresolved(str(error)) from None


def is_typed_dict(kind: type) -> bool:
    """`typing.is_typeddict` does not know those of typing_extensions."""
    return issubclass(kind, dict) and hasattr(kind, "__total__")


def special_name(form: Any) -> str:
    """The name of something from typing or typing_extensions, which have their own of each."""
    module, _, name = repr(form).partition(".")
    return name if module in ("typing", "typing_extensions") else ""


def is_qualifier(origin: Any) -> bool:
    return special_name(origin) in _QUALIFIERS


def qualifiers(hint: Any) -> Iterator[str]:
    """Such as `NotRequired`, from the outside in."""
    while (origin := get_origin(hint)) is Annotated or is_qualifier(origin):
        yield special_name(origin)
        hint = get_args(hint)[0]
