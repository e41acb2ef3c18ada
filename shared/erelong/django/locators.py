"""Every model's instances as job arguments: `gid://<app label>/<Model>/<primary key>`."""

import json
from functools import partial
from types import SimpleNamespace
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import DEFAULT_DB_ALIAS, router
from django.db.models import Model
from django.db.models.signals import class_prepared

from erelong.execution import globalid
from erelong.model.errors import InvalidJob


def install() -> None:
    # The base lets a field's type be an abstract model, which is never announced.
    globalid.register_locator(Model, lambda _: None, identify=_unregistered, app="django")
    class_prepared.connect(_register)
    for models in list(apps.all_models.values()):
        for model in models.values():
            _register(model)


def _register(sender: type[Model], **_: object) -> None:
    known = globalid.locator_for(sender)
    if sender._meta.apps is apps and not (known and known.model is sender):
        find = partial(_find, sender)
        globalid.register_locator(sender, find, identify=_identify, app=sender._meta.app_label)


def _unregistered(instance: Model) -> None:
    raise InvalidJob("a migration's model cannot be an argument. Pass its primary key.")


def _identify(instance: Model) -> globalid.Id | None:
    """The primary key as text, followed by `@alias` if the row is in another database."""
    fields = instance._meta.pk_fields
    values = [getattr(instance, field.attname) for field in fields]
    if instance._state.adding or None in values:  # a UUID is there before the row is
        return None
    parts = [_text(field, value) for field, value in zip(fields, values, strict=True)]
    key = parts[0] if len(parts) == 1 else json.dumps(parts)
    model = instance._meta.model
    alias = router.db_for_write(model, instance=instance)
    usual = alias == router.db_for_write(model) == DEFAULT_DB_ALIAS
    if len(parts) > 1 and all(parts) and usual:
        return tuple(parts)
    return key if usual and key and _split(key)[1] is None else f"{key}@{alias}"


def _text(field: Any, value: object) -> str:
    while field.is_relation:
        field = field.target_field
    return str(field.value_to_string(SimpleNamespace(**{field.attname: field.to_python(value)})))


def _split(text: str) -> tuple[str, str | None]:
    key, at, alias = text.rpartition("@")
    return (key, alias) if at and alias in settings.DATABASES else (text, None)


def _find(model: type[Model], given: globalid.Id) -> Model | None:
    if not isinstance(given, str) and len(given) != len(model._meta.pk_fields):
        return None
    key, alias = _split(given) if isinstance(given, str) else (json.dumps(given), None)
    # Not a replica, which may not have the row yet, and no manager that may hide it.
    rows = model._base_manager.using(alias or router.db_for_write(model))
    try:
        matching = rows.filter(pk=model._meta.pk.to_python(key))
    except (TypeError, ValueError, ValidationError):  # no row can have such a key
        return None
    return next(iter(matching), None)
