"""Opening the dashboard in the operator's browser."""

import contextlib
import html
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def in_browser(link: str) -> Iterator[None]:
    """Other users can read a browser's command line, so the link goes in a private file."""
    with contextlib.ExitStack() as opened:
        with contextlib.suppress(OSError):  # the link is printed too
            # A sandboxed browser, such as Ubuntu's, can read neither /tmp nor a hidden folder.
            folder = tempfile.TemporaryDirectory(prefix="erelong-dashboard-", dir=Path.home())
            page = Path(opened.enter_context(folder), "open.html")
            page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">')
            # On a thread, since a text browser would block.
            threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield
