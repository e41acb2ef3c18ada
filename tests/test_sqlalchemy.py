# ruff: noqa: E402 - the framework may not be installed
import asyncio
import enum
import subprocess
import sys
import threading
import uuid
from datetime import date
from pathlib import Path

import pytest

import erelong
from erelong import EnqueueError, InvalidJob, Job, JobNotFound, enqueue_all

sa = pytest.importorskip("sqlalchemy")

from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, scoped_session, sessionmaker

from erelong.sqlalchemy import aenqueue_on_commit, enqueue_on_commit, register_models

pytestmark = pytest.mark.slow

got = []
Session = sessionmaker()


class Base(DeclarativeBase):
    name: Mapped[str] = mapped_column(default="")


class Person(Base):
    __tablename__ = "people"
    __mapper_args__ = {"polymorphic_on": "kind", "polymorphic_identity": "person"}
    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]


register_models(Base, Session)


class Pilot(Person):
    __tablename__ = "pilots"
    __mapper_args__ = {"polymorphic_identity": "pilot"}
    id: Mapped[int] = mapped_column(sa.ForeignKey("people.id"), primary_key=True)
    licence: Mapped[str] = mapped_column(default="ATPL")


class Shift(enum.IntEnum):
    NIGHT = 2


class Slot(Base):
    __tablename__ = "slots"
    day: Mapped[date] = mapped_column(primary_key=True)
    shift: Mapped[Shift] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(primary_key=True)


class Token(Base):
    __tablename__ = "tokens"
    id: Mapped[uuid.UUID] = mapped_column(primary_key=True, default=uuid.uuid4)


class Takes(Job, max_attempts=1):
    row: Person | Slot | Token

    def perform(self):
        got.append(self.row)


class Note(Job):
    label: str

    def perform(self):
        got.append(self.label)


@pytest.fixture(autouse=True)
def engine(tmp_path):
    got.clear()
    engine = sa.create_engine(f"sqlite:///{tmp_path}/db")
    Base.metadata.create_all(engine)
    Session.configure(bind=engine)
    yield engine
    engine.dispose()


@pytest.fixture
def async_sessions(engine):
    url = engine.url.set(drivername="sqlite+aiosqlite")
    return async_sessionmaker(create_async_engine(url, poolclass=sa.NullPool))


def saved(row):
    with Session.begin() as session:
        session.add(row)
    return row


@pytest.mark.parametrize(
    "make", [Person, Pilot, Token, lambda: Slot(day=date(2030, 1, 2), shift=Shift(2), code='1/"')]
)
def test_an_instance_arrives_fresh_and_holds_no_connection(stack, engine, make):
    row = saved(make())
    Takes(row=row).enqueue()
    row.name = "changed since"
    saved(row)
    stack.drain()
    assert [(type(one), one.name) for one in got] == [(type(row), "changed since")]
    assert engine.pool.checkedout() == 0


def test_a_composite_key_is_a_path_and_its_older_form_is_still_read():
    row = saved(Slot(day=date(2030, 1, 2), shift=Shift(2), code="a b"))
    assert erelong.to_gid(row) == "gid://slots/Slot/2030-01-02/2/a+b"
    older = "gid://slots/Slot/%5B%222030-01-02%22%2C%222%22%2C%22a%20b%22%5D"
    assert erelong.locate(older).code == "a b"


def test_a_base_classs_id_gives_the_whole_subclass():
    saved(Pilot(id=5))
    assert erelong.locate("gid://people/Person/5").licence == "ATPL"


@pytest.mark.parametrize("path", ["people/Person/1", "people/Person/x", "slots/Slot/[1"])
def test_a_missing_row_is_not_found(path):
    with pytest.raises(erelong.RecordNotFound):
        erelong.locate(f"gid://{path}")


def test_an_instance_without_an_id_is_refused(stack):
    with pytest.raises(InvalidJob, match="Flush the session first"):
        Takes(row=Person()).enqueue()


def test_async_and_scoped_sessions_load_models(async_sessions):
    scoped = scoped_session(Session)
    callers = scoped.get(Person, saved(Person(id=1, name="Ann")) and 1)
    for sessions in (async_sessions, scoped):

        class OwnBase(DeclarativeBase):
            pass

        class Again(OwnBase):
            __table__ = Person.__table__

        register_models(OwnBase, sessions)
        assert erelong.locate("gid://people/Again/1").name == "Ann"
    assert callers in scoped
    scoped.remove()


def test_a_job_waits_for_the_outermost_commit(stack):
    with Session.begin() as session:
        with session.begin_nested():
            session.add(person := Person(name="new"))
            session.flush()
            handle = enqueue_on_commit(session, Takes(row=person))
        session.add(Person())
        session.flush()
        with pytest.raises(JobNotFound):
            handle.status()
    stack.drain()
    assert (handle.status().state, got[0].name) == ("succeeded", "new")


@pytest.mark.parametrize("make", [Session, lambda: scoped_session(Session)])
def test_a_rollback_or_a_close_drops_its_own_jobs_and_no_others(stack, make):
    session = make()
    for end in (session.rollback, session.close):
        enqueue_on_commit(session, Note(label="whole"))
        end()
    enqueue_on_commit(session, Note(label="a"))
    outer = session.begin_nested()
    with session.begin_nested():
        enqueue_on_commit(session, Note(label="released, then rolled back"))
    outer.rollback()
    session.begin_nested()
    enqueue_on_commit(session, Note(label="b"))
    session.commit()
    session.commit()
    stack.drain()
    assert (sorted(got), session.info) == (["a", "b"], {})


def test_a_commit_that_fails_enqueues_nothing(stack):
    saved(Person(id=1))
    with Session() as session:
        enqueue_on_commit(session, Note(label="a"))
        session.add(Person(id=1))
        with pytest.raises(sa.exc.IntegrityError):
            session.commit()
        session.rollback()
        session.commit()
    stack.drain()
    assert got == []


def test_a_mistake_raises_inside_the_transaction(stack):
    with Session.begin() as session, pytest.raises(InvalidJob, match=r"Note\.label"):
        enqueue_on_commit(session, Note(label=7))


def test_a_refusal_is_raised_and_leaves_the_rows_and_the_session_whole(stack, faults):
    def commit():
        with session.begin():
            session.add(Person())
            enqueue_on_commit(session, Note(label="a"), delay=1)

    faults.fail("SendMessage", "SendMessageBatch", times=100)
    with Session() as session:
        with pytest.raises(EnqueueError) as raised:
            commit()
        assert session.query(Person).count() == 1
    faults.heal()
    enqueue_all(raised.value.rejected)
    stack.travel(5)
    assert got == ["a"]


def test_an_async_session_enqueues_off_the_event_loop(stack, async_sessions):
    threads = set()
    stack.gate.middleware.insert(
        0, lambda _, go: (threads.add(threading.current_thread()), go())[1]
    )

    async def main():
        async with async_sessions.begin() as session:
            await aenqueue_on_commit(session, Note(label="kept"))
            savepoint = await session.begin_nested()
            await aenqueue_on_commit(session, Note(label="dropped"))
            await savepoint.rollback()

    asyncio.run(main())
    assert threads
    assert threading.current_thread() not in threads
    stack.drain()
    assert got == ["kept"]


def test_erelong_alone_imports_neither_framework():
    script = "import sys, erelong; sys.exit(bool({'django', 'sqlalchemy'} & set(sys.modules)))"
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(erelong.__file__).parents[1], check=True
    )


def test_a_unique_jobs_handle_becomes_the_earlier_jobs_at_the_commit(stack):
    class Once(Note, unique_for=60): ...

    first = Once(label="a").enqueue()
    with Session.begin() as session:
        again, other = (enqueue_on_commit(session, Once(label=label)) for label in "ab")
    assert (again.id, again.created, other.created) == (first.id, False, True)
