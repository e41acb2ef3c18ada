"""`erelong.django.transactions` reads and adds to a list that Django does not document."""

# ruff: noqa: E402 - the framework may not be installed
import pytest

import djangosite

djangosite.start()

from django.db import connection, transaction

pytestmark = pytest.mark.slow


def test_django_keeps_commit_callbacks_as_savepoints_function_and_robust():
    called = []

    def first():
        called.append("first")

    with transaction.atomic():
        transaction.on_commit(first)
        assert connection.run_on_commit == [(set(), first, False)]
        with transaction.atomic():
            connection.run_on_commit.append((set(), lambda: called.append("added"), False))
            transaction.set_rollback(True)
    assert called == ["first", "added"]
