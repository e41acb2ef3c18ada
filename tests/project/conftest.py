import pytest

from projects import app_in


@pytest.fixture
def app(tmp_path):
    with app_in(tmp_path / "app") as made:
        yield made
