"""Job ids and writers' tokens."""

import hashlib
import os
import re

_ID = re.compile(r"[A-Za-z0-9_-]{1,80}")


def random(length: int = 32) -> str:
    return os.urandom(length // 2).hex()


def derived(*parts: str, length: int = 32) -> str:
    """An id made from `parts`. Any process gets the same one from the same parts."""
    joined = "".join(f"{len(part)}:{part}" for part in parts)
    return hashlib.sha256(joined.encode(errors="surrogatepass")).hexdigest()[:length]


def is_valid(job_id: object) -> bool:
    return isinstance(job_id, str) and _ID.fullmatch(job_id) is not None
