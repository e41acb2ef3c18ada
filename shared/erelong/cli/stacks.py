"""The options that choose a stack, which every command that needs one shares."""

import contextlib
import functools
import inspect
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any

import typer

from erelong.model.errors import NotConfigured
from erelong.store import backend

LOCAL_STACK = "local"
LOCAL_PORT = 4566

_PANEL = "Which stack"
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")


def _option(help_text: str, *names: str) -> Any:
    return typer.Option(*names, help=help_text, rich_help_panel=_PANEL, show_default=False)


@contextlib.contextmanager
def connect(
    stack: Annotated[str | None, _option("The stack's name. Default: ERELONG_STACK.")] = None,
    profile: Annotated[str | None, _option("An AWS profile.")] = None,
    region: Annotated[str | None, _option("The stack's AWS region.")] = None,
    local: Annotated[bool, _option("The stack that `erelong dev` serves.", "--local")] = False,
) -> Iterator[None]:
    """Point the environment at a stack, so that job code and child processes use it too."""
    if local and (profile or region or stack not in (None, LOCAL_STACK)):
        raise typer.BadParameter("--local cannot go with --stack, --profile or --region.")
    if "" in (stack, profile, region):  # an unset shell variable must not choose another stack
        raise typer.BadParameter("--stack, --profile and --region cannot be empty.")
    changes: dict[str, str | None] = {"ERELONG_ADAPTER": None}
    if local:
        _check_served()
        changes.update(dict.fromkeys(name for name in os.environ if name.startswith("AWS_")))
        changes.update(local_environment(), ERELONG_SETTINGS=None)
    if stack:
        changes["ERELONG_STACK"] = stack
    if profile:  # access keys in the environment would override the profile
        changes.update(dict.fromkeys(_KEYS), AWS_PROFILE=profile, AWS_DEFAULT_PROFILE=None)
    if region:
        changes.update(AWS_REGION=region, AWS_DEFAULT_REGION=region)
    before = {name: os.environ.get(name) for name in changes}
    _set(changes)
    try:
        if not os.environ.get("ERELONG_STACK", "").strip():
            raise NotConfigured("Name a stack with --stack or ERELONG_STACK, or give --local.")
        yield
    finally:
        _set(before)


def on_stack(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `connect`'s options, and run it against the stack that they choose."""
    options = inspect.signature(connect).parameters

    @functools.wraps(command)
    def connected(**given: Any) -> None:
        with connect(**{name: given.pop(name) for name in options}):
            command(**given)

    parameters = [*inspect.signature(command).parameters.values(), *options.values()]
    connected.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    connected.__annotations__ = {one.name: one.annotation for one in parameters}
    return connected


def local_environment(port: int | None = None) -> dict[str, str]:
    """The variables that point any AWS client at the stack that `erelong dev` serves."""
    endpoint = f"http://127.0.0.1:{port or _port()}"
    return {
        "ERELONG_STACK": LOCAL_STACK,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "local",
        "AWS_SECRET_ACCESS_KEY": "local",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}",
    }


def _port() -> int:
    text = os.environ.get("ERELONG_DEV_PORT", "").strip() or str(LOCAL_PORT)
    if not text.isdecimal() or int(text) > 65535:
        raise NotConfigured(f"ERELONG_DEV_PORT must be a port number, not {text!r}.")
    return int(text)


def _check_served() -> None:
    """Fail at once if `erelong dev` is not running. botocore's own error is slow and vague."""
    try:
        socket.create_connection(("127.0.0.1", _port()), timeout=3).close()
    except OSError:
        raise NotConfigured(f"Nothing answers on port {_port()}. Start `erelong dev`.") from None


def _set(values: Mapping[str, str | None]) -> None:
    changed = {name: value for name, value in values.items() if os.environ.get(name) != value}
    for name, value in changed.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
    if changed:
        backend.reset()
