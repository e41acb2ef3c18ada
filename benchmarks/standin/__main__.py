"""`python -m benchmarks.standin LATENCY [CERTIFICATE]` prints its URLs, then serves them."""

import asyncio
import gc
import select
import selectors
import socket
import ssl
import sys
import zlib
from typing import Any

import msgspec

from benchmarks.standin.account import Account
from benchmarks.standin.refusal import Refusal


class Connection(asyncio.Protocol):
    def __init__(self, account: Account) -> None:
        self._account = account
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._head: tuple[str, str, dict[str, str]] | None = None

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if self._head is None:
            head, found, rest = self._buffer.partition(b"\r\n\r\n")
            if not found:
                return
            first, *lines = head.decode().split("\r\n")
            headers = {n.lower(): v.strip() for n, _, v in (h.partition(":") for h in lines)}
            method, path, _ = first.split()
            self._head, self._buffer = (method, path, headers), rest
            if "expect" in headers:
                self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if len(self._buffer) >= int(self._head[2].get("content-length", 0)):
            request, body = self._head, bytes(self._buffer)
            self._head, self._buffer = None, bytearray()
            self._serve(*request, body)

    def _serve(self, method: str, path: str, headers: dict[str, str], body: bytes) -> None:
        due = self._loop.time() + self._account.latency
        if path.startswith("/-/"):
            return self._reply(0, getattr(self._account, path[3:])(*msgspec.json.decode(body)))
        if path.endswith("/checkpoint"):  # Lambda's, for its durable SDK
            return self._reply(due, self._account.checkpoint(msgspec.json.decode(body)))
        if "x-amz-target" not in headers:
            if (data := self._account.s3(method, path, body)) is None:
                return self._reply(due, b"<Error><Code>NoSuchKey</Code></Error>", 404)
            return self._reply(due, data)
        try:
            request = msgspec.json.decode(body)
            answer = self._account.call(headers["x-amz-target"], request, len(body))
        except Refusal as refusal:
            return self._reply(due, refusal.answer, 400)
        if isinstance(answer, asyncio.Future):
            return answer.add_done_callback(lambda poll: self._reply(due, poll.result()))
        return self._reply(due, answer)

    def _reply(self, due: float, answer: object, status: int = 200) -> None:
        body = answer if isinstance(answer, bytes) else msgspec.json.encode(answer)
        head = (
            f"HTTP/1.1 {status} -\r\nServer: Server\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n"
            "Content-Type: application/x-amz-json-1.0\r\nConnection: keep-alive\r\n"
            f"x-amzn-RequestId: {'0' * 52}\r\nx-amz-crc32: {zlib.crc32(body)}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n"
        )
        self._loop.call_at(due, self._write, head.encode() + body)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)


class ExactSelector(selectors.DefaultSelector):
    """select() wakes to the microsecond but takes few sockets. epoll takes many, but rounds up."""

    def select(self, timeout: float | None = None) -> Any:
        if timeout != 0:
            select.select([self], [], [], timeout)
        return super().select(0)


async def serve(latency: float, certificate: str | None) -> None:
    loop = asyncio.get_running_loop()
    listeners: dict[str, ssl.SSLContext | None] = {"http": None}
    if certificate:
        listeners["https"] = tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)
    urls = []
    account: Account  # made once its URL is known, and before anyone can connect
    for scheme, context in listeners.items():
        server = await loop.create_server(
            lambda: Connection(account), "127.0.0.1", 0, ssl=context, backlog=1024
        )
        urls.append(f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    account = Account(urls[0], latency)
    print(*urls, flush=True)
    await asyncio.to_thread(sys.stdin.read)  # it ends with whoever started it


if __name__ == "__main__":
    gc.disable()  # a collection over 100,000 items would be timed as the entrant's
    asyncio.SelectorEventLoop(ExactSelector()).run_until_complete(
        serve(float(sys.argv[1]), sys.argv[2] if sys.argv[2:] else None)
    )
