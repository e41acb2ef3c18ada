"""The arithmetic of a rate limit."""

from erelong.model.document import Document, Key
from erelong.util import clock


class Window(Document, frozen=True, kw_only=True):
    """The limit is enforced by counting recent starts. Bookings only spread waiting jobs out."""

    name: str
    count: int
    per: int
    starts: tuple[tuple[int, int, int], ...] = ()  # first time, last time, how many
    horizon: int = 0  # the next time that is not booked
    last_booking: str = ""  # that the latest start used

    def key(self) -> Key:
        return Key(f"rate:{self.name}")

    def expires_at(self) -> int:
        latest = self.starts[-1][1] if self.starts else 0
        return max(latest, self.horizon) + self.per + clock.DAY

    def at_rate(self, count: int, per: int) -> "Window":
        """After a deploy has changed the rate, new jobs do not queue behind the old bookings."""
        same = (count, per) == (self.count, self.per)
        return self if same else self.but(count=count, per=per, horizon=0)

    def free_at(self, now: int) -> int:
        """When one more start would be within the limit."""
        used = 0
        for _, last, many in reversed(self.starts):
            used += many
            if used >= self.count:
                return max(now, last + self.per)
        return now

    def next_time(self, now: int) -> int:
        """The same for a job that has no booking, which goes after those that have."""
        return max(self.horizon, self.free_at(now))

    def has_just_started(self, booking: str, since: int) -> bool:
        return booking == self.last_booking and any(
            last >= since for _, last, _ in self.starts[-1:]
        )

    def started(self, now: int) -> "Window":
        recent = [bucket for bucket in self.starts if bucket[1] + self.per > now]
        first, last, many = now, now, 0
        if recent and now - recent[-1][0] < self._bucket_width:
            first, last, many = recent.pop()
        return self.but(starts=(*recent, (first, max(last, now), many + 1)))

    def restarted(self, now: int) -> "Window":
        """The latest start may only be happening now, so it counts for a period from now."""
        *earlier, (first, last, many) = self.starts
        return self.but(starts=(*earlier, (first, max(last, now), many)))

    def booked(self, now: int) -> tuple["Window", int]:
        at = self.next_time(now)
        return self.but(horizon=at + self.spacing), at

    def unbooked(self) -> "Window":
        return self.but(horizon=max(self.horizon - self.spacing, 0))

    @property
    def _bucket_width(self) -> float:
        """Wider buckets keep the document small, but count their starts for that much longer."""
        return min(self.per / 50, max(self.per / 200, clock.SECOND))

    @property
    def spacing(self) -> int:
        return -(-self.per // self.count)
