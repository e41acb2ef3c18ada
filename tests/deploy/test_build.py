"""`erelong build`: what is shipped, and at which versions."""

import json
import os
import platform
import subprocess
import sys
import zipfile

import pytest

from erelong import ErelongError
from erelong.deploy import build, indexes, library, requirements, source
from erelong.project.app import find
from projects import app_in

HERE = f"architecture = '{platform.machine().replace('aarch64', 'arm64')}'"
slow = pytest.mark.slow


@pytest.fixture
def app(tmp_path):
    with app_in(tmp_path / "app") as made:
        yield made


def wheel(folder, name, version, tag="py3-none-any", needs=""):
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as made:
        made.writestr(f"{name}/__init__.py", f"VERSION = '{version}'")
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        made.writestr(f"{info}/METADATA", metadata + (needs and f"Requires-Dist: {needs}\n"))
        made.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        made.writestr(f"{info}/RECORD", "")


def shipped(tmp_path):
    source.copy(find(), tmp_path / "out")
    files = (path for path in (tmp_path / "out").rglob("*") if path.is_file())
    return {path.relative_to(tmp_path / "out").as_posix() for path in files}


def test_a_flat_project_ships_its_code_and_nothing_else(app, tmp_path):
    code = {"acme/jobs.py", "acme/mail.html", "apps/shop/models.py", "main.py", "templates/a.html"}
    included = {"data/rates.csv"}
    other = {".env", "acme/.env", "db.sqlite3", "tests/test_a.py", "setup.py", "media/a.png"}
    other |= {"venv/pyvenv.cfg", "venv/lib/a.py", "acme/__pycache__/a.pyc", "acme/big/a.bin"}
    app.write(dict.fromkeys(code | included | other, ""))
    settings = "jobs = 'acme.jobs'\ninclude = 'data/*.csv'\nexclude = 'acme/big/'"
    app.write({"pyproject.toml": f"[tool.erelong]\n{settings}"})
    assert shipped(tmp_path) == code | included


def test_a_wildcard_includes_no_hidden_or_excluded_file(app, tmp_path):
    wanted = {"data/a.csv", "data/more/b.csv", ".well-known/a.txt", "config/.flags-a"}
    other = {"data/.env", "data/.git/config", "data/raw/c.csv", "data/venv/pyvenv.cfg"}
    app.write(dict.fromkeys(wanted | other, ""))
    include = ["data/**/*", ".well-known/*", "config/.flags-*"]
    app.write({"pyproject.toml": f"[tool.erelong]\ninclude = {include}\nexclude = 'data/raw'"})
    assert shipped(tmp_path) == wanted


def test_an_include_that_matches_nothing_is_refused(app, tmp_path):
    app.configure("include = 'dta'")
    with pytest.raises(ErelongError, match=r"include: nothing in .* matches 'dta'"):
        shipped(tmp_path)


POETRY = """
    [tool.erelong]
    [tool.poetry.dependencies]
    python = "^3.11"
    erelong = { path = "../erelong" }
    Own_Lib = { git = "https://example.com/lib", branch = "main" }
    psycopg = { version = "^3", extras = ["binary"] }
    spare = { version = "*", optional = true }
"""
POETRY_LOCK = """
    [[package]]
    name = "psycopg"
    version = "3.1"
    [[package]]
    name = "own-lib"
    version = "1"
    source = { type = "git", url = "https://example.com/lib", resolved_reference = "abc" }
"""


def test_poetrys_dependencies_are_read_with_its_lock_file(app):
    app.write({"pyproject.toml": POETRY})
    with pytest.raises(ErelongError, match="poetry lock"):
        requirements.from_poetry(find())
    app.write({"poetry.lock": POETRY_LOCK})
    wanted = ["Own_Lib[] @ git+https://example.com/lib@abc", "psycopg[binary]"]
    assert requirements.from_poetry(find()) == wanted
    assert requirements.locked(find()) == ["psycopg==3.1", "own-lib==1"]


def test_pipenvs_dependencies_are_read_from_its_lock_file(app):
    lock = {
        "default": {"a": {"version": "==1", "markers": "os_name == 'nt'"}},
        "develop": {"b": {}},
    }
    app.write({"pyproject.toml": "[tool.erelong]", "Pipfile.lock": json.dumps(lock)})
    assert requirements.from_pipenv(find()) == ["a==1 ; os_name == 'nt'"]


def test_pips_private_index_is_used(app):
    app.configure()
    os.environ["PIP_INDEX_URL"] = "https://packages.example.com/simple"
    assert "--index-url=https://packages.example.com/simple" in indexes.options(find())


def test_native_code_that_was_compiled_here_is_refused(tmp_path):
    wheel(tmp_path, "fast", "1", "cp313-cp313-linux_x86_64")
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    with pytest.raises(ErelongError, match="fast 1 has native code, and no manylinux wheel"):
        library._check_native(tmp_path)


@slow
def test_pinned_versions_and_native_wheels_ship_compiled_with_this_erelong(app, tmp_path):
    for version in ("1", "2"):
        wheel(tmp_path / "index", "acme_lib", version, needs="erelong")
    wheel(tmp_path / "index", "erelong", "99")  # a stranger's
    os.environ["UV_FIND_LINKS"] = str(tmp_path / "index")
    app.configure(dependencies=["acme-lib", "erelong[cli]>=99"])
    app.write({"requirements.txt": "acme-lib==1 \\\n  --hash=sha256:00\npytest==9.0  # a tool"})
    assert "of Lambda's 250 MB. The largest parts are botocore" in app.run("build")
    built = app.root / ".erelong/build"
    layer = built / "library/python"
    assert (layer / "acme_lib/__init__.py").read_text() == "VERSION = '1'"
    assert (layer / "erelong/handlers/entry.py").is_file()
    assert not [
        name
        for name in ("typer", "pytest", "erelong/cli", "erelong-99.dist-info")
        if (layer / name).exists()
    ]
    assert list(layer.glob("msgspec/*313-aarch64*.so"))
    for path in built.rglob("*.py"):
        assert (path.parent / f"__pycache__/{path.stem}.cpython-313.pyc").is_file()
    assert (built / "template.yaml").read_text() == app.run("synth")


@slow
def test_a_uv_lock_holds_a_git_dependency_whose_branch_has_moved(app, tmp_path):
    def commit(version):
        pyproject = f"[project]\nname = 'own'\nversion = '1'\n{HATCH}"
        app.write({"../own/pyproject.toml": pyproject, "../own/own.py": version})
        author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", version]):
            subprocess.run(["git", *author, *words], cwd=tmp_path / "own", check=True)

    commit("1")
    app.configure(dependencies=[f"own @ git+{(tmp_path / 'own').as_uri()}@main"])
    subprocess.run([sys.executable, "-m", "uv", "lock", "-q"], check=True)
    commit("2")
    library.install(find(), "arm64", sys.executable, tmp_path / "layer")
    assert (tmp_path / "layer/own.py").read_text() == "1"


HATCH = "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'"
DJANGO = {
    "manage.py": 'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "web.settings")',
    "requirements.txt": "Django>=5.2,<5.3",
    "web/settings.py": "INSTALLED_APPS = ['erelong.django', 'shop']",
    "shop/models.py": "from django.db import models\nclass Order(models.Model): ...",
    "shop/jobs.py": """
        from erelong import Job
        from shop.models import Order

        class Ship(Job):
            order: Order

            def perform(self): ...
    """,
}
LIST_JOBS = """
from erelong.execution import registry
from erelong.handlers.entry import producer
print(*(spec.name for spec in registry.public()))
"""


@slow
def test_a_django_project_starts_from_its_build_alone_or_is_too_big(app, monkeypatch):
    app.write(DJANGO)
    app.run("init")
    with (app.root / "pyproject.toml").open("a") as settings:
        settings.write(HERE)
    monkeypatch.setattr(build, "LARGEST", 50 * 2**20)
    said = app.run("build", code=1)
    built = app.root / ".erelong/build"
    assert "too big" in said
    assert "The largest parts are django" in said
    assert not (built / "template.yaml").exists()
    variables = {
        "PYTHONPATH": f"{built}/app:{built}/library/python",
        "DJANGO_SETTINGS_MODULE": "web.settings",
        "ERELONG_JOBS": ",".join(find().imports),
    }
    command = [os.environ.get("PYTHON313", sys.executable), "-S", "-c", LIST_JOBS]
    assert subprocess.check_output(command, env=variables, cwd=built, text=True) == "Ship\n"
