"""Reloading job code, and telling of jobs' lives, in this process."""

import os
import sys

import pytest

from erelong import Job, NotConfigured
from erelong.dev.narrator import Narrator, narrating
from erelong.dev.reloader import Reloader
from erelong.execution import registry

JOB = """
from erelong import Job
{}
class Greet(Job):
    def perform(self):
        return {}
"""


class Project:
    def __init__(self, folder):
        self.folder, self.said = folder, []
        self._saves = 0
        self.save("shop_jobs/__init__.py", "")
        self.save("shop_jobs/greet.py", JOB.format("", "'one'"))
        self.reloader = Reloader(["shop_jobs"], Narrator(self.said.append))

    def save(self, name, source):
        """Every save falls in the same second, as quick ones do."""
        path = self.folder / "functions" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        self._saves += 1
        os.utime(path, ns=(10**18, 10**18 + self._saves * 10**6))

    def result(self):
        return registry.find("Greet").cls().perform_now()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    yield Project(tmp_path)
    for name in [name for name in sys.modules if name.startswith("shop_")]:
        del sys.modules[name]


def test_a_job_that_is_waiting_runs_the_code_saved_since(stack, project):
    project.reloader.start()
    job = registry.find("Greet").cls().enqueue(delay=60)
    assert not project.reloader.check()

    project.save("shop_jobs/greet.py", JOB.format("", "'two'"))
    assert project.reloader.check()
    stack.travel(60)

    assert job.status().result == "two"
    assert not project.reloader.check()


def test_new_moved_and_deleted_files_count(project):
    project.reloader.start()

    project.save("shop_jobs/more/__init__.py", "")
    project.save("shop_jobs/more/hello.py", JOB.format("", "'moved'"))
    (project.folder / "functions/shop_jobs/greet.py").unlink()
    project.reloader.check()
    assert project.result() == "moved"

    (project.folder / "functions/shop_jobs/more/hello.py").unlink()
    project.reloader.check()
    assert registry.find("Greet") is None


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("def (", "SyntaxError"),
        ("raise SystemExit('no settings')", "no settings"),
        (JOB.format("", "'clash'"), "is taken by shop_jobs.greet.Greet"),
    ],
)
def test_code_that_cannot_be_imported_is_shown_once_and_the_old_stays(project, source, shown):
    project.reloader.start()
    project.save("shop_jobs/greet.py", JOB.format("", "'two'"))
    project.save("shop_jobs/other.py", source)

    assert [project.reloader.check(), project.reloader.check()] == [False, False]
    assert [shown in text for text in project.said] == [False, True]
    assert project.result() == "one"

    project.save("shop_jobs/other.py", "")
    project.reloader.check()
    assert project.result() == "two"


def test_a_listener_is_heard_once_after_good_and_bad_reloads(project, capsys):
    listening = "import erelong\nerelong.on('before')(lambda job: print('{}'))"
    project.save("shop_jobs/a.py", listening.format("first"))
    project.reloader.start()
    for source in (listening.format("second"), listening.format("third") + "\n1 / 0"):
        project.save("shop_jobs/a.py", source)
        project.reloader.check()

    project.result()

    assert capsys.readouterr().out == "second\n"


def test_a_module_that_jobs_import_keeps_its_state_until_it_is_saved(project):
    project.save("shop_words.py", "def (")
    project.save("shop_jobs/greet.py", JOB.format("import shop_words", "shop_words.WORD"))
    project.reloader.start()
    assert "no jobs yet" in project.said[-1]

    project.save("shop_words.py", "WORD = 'a'")
    project.reloader.check()
    sys.modules["shop_words"].WORD = "state"
    project.save("shop_jobs/other.py", "")
    project.reloader.check()
    assert project.result() == "state"

    project.save("shop_words.py", "WORD = 'b'")
    project.reloader.check()
    assert project.result() == "b"


def test_a_librarys_job_survives_the_failed_reload_that_first_imported_it(project):
    project.reloader.start()
    project.save("shop_library.py", JOB.format("", "1").replace("Greet", "Theirs"))
    for source in ("import shop_library\n1 / 0", "import shop_library"):
        project.save("shop_jobs/other.py", source)
        project.reloader.check()

    assert registry.find("Theirs")


def test_a_missing_package_is_refused(project):
    with pytest.raises(NotConfigured, match="no package 'shop_none'"):
        Reloader(["shop_none.jobs"], Narrator()).start()


class Flaky(Job, max_attempts=2, backoff=90):
    def perform(self):
        raise ValueError("red \x1b[31m\rtext")


def test_each_step_of_a_life_is_told_once_with_no_json_and_no_escapes(stack, capsys):
    said = []
    with narrating(stack, Narrator(said.append)):
        job = Flaky().enqueue(delay=5)
        stack.travel(100)

    words = [text.split()[1] for text in said]
    assert words == ["scheduled", "running", "retrying", "running", "dead", "ALERT"]
    assert f"Flaky {job.id}  in 0:01:30  ValueError: red \\x1b[31m\\rtext\n" in said[2]
    assert "in perform" in said[2]
    assert said[2].count('File "') == 1
    assert "\x1b" not in "".join(said)
    assert capsys.readouterr().out == ""


def test_a_task_is_reloaded_as_a_class_is(stack, project):
    source = "import erelong\n@erelong.task\ndef shout(word: str) -> str:\n    return word + {!r}\n"
    project.save("shop_jobs/tasks.py", source.format("!"))
    project.reloader.start()
    handle = sys.modules["shop_jobs.tasks"].shout.enqueue("hey")

    project.save("shop_jobs/tasks.py", source.format("!!"))
    assert project.reloader.check()
    assert handle.result() == "hey!!"

    project.save("shop_jobs/tasks.py", "")
    assert project.reloader.check()
    assert registry.find("shout") is None
