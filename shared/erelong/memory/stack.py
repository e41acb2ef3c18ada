"""A whole backend in memory."""

from collections.abc import Callable, Sequence

from erelong.memory.table import MemoryTable
from erelong.memory.transport import MemoryTransport
from erelong.model.errors import ServiceError
from erelong.model.ports import Alert, Backend, Mailer


class MemoryBlobs:
    def __init__(self) -> None:
        self._blobs: dict[str, bytes] = {}
        self.ever_put: dict[str, bytes] = {}  # so that a test can ask what a finished job was given

    def put(self, key: str, data: bytes) -> None:
        self._blobs[key] = self.ever_put[key] = data

    def get(self, key: str) -> bytes:
        if key not in self._blobs:
            raise ServiceError(f"There is no blob {key}.", "NoSuchKey")
        return self._blobs[key]

    def delete(self, key: str) -> None:
        self._blobs.pop(key, None)

    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        return sorted(k for k in list(self._blobs) if k.startswith(prefix) and k > after)[:limit]


class MemoryStack:
    def __init__(self, name: str, after_sending: Callable[[], None] = lambda: None) -> None:
        self.table = MemoryTable()
        self.transport = MemoryTransport()
        self.alerts: list[Alert] = []
        self.mail: list[bytes] = []
        self.backend = Backend(
            stack=name,
            table=self.table,
            queues=self.transport,
            timers=self.transport,
            blobs=MemoryBlobs(),
            topic=self.alerts.append,
            chats=dict,
            mailer=Mailer("", self._send_mail),
            after_sending=after_sending,
        )

    def _send_mail(self, raw: bytes, recipients: Sequence[str]) -> str:
        self.mail.append(raw)
        return f"mail-{len(self.mail)}"
