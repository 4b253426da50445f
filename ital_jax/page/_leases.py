"""Which tab is showing which row, so that no other tab is given it."""

import time
from typing import NamedTuple

SECONDS = 180  # A browser lets a hidden tab call only once a minute.


class Lease(NamedTuple):
    """A row that a tab holds, the mode in which it was given, and when the hold ends."""

    row: int
    mode: str
    ends: float


class Leases:
    """Each tab holds at most one row, until it takes another, closes, or has been silent for `SECONDS`."""

    def __init__(self) -> None:
        self._by_tab: dict[str, Lease] = {}

    def of(self, tab: str) -> Lease | None:
        """What this tab holds."""
        return self._live().get(tab)

    def rows(self) -> set[int]:
        """The rows that are held."""
        return {lease.row for lease in self._live().values()}

    def hold(self, tab: str, row: int, mode: str) -> None:
        """Begin or renew a hold."""
        self._by_tab[tab] = Lease(row, mode, time.monotonic() + SECONDS)

    def release(self, tab: str) -> Lease | None:
        """End the tab's hold, and return it."""
        return self._live().pop(tab, None)

    def _live(self) -> dict[str, Lease]:
        now = time.monotonic()
        self._by_tab = {tab: lease for tab, lease in self._by_tab.items() if lease.ends > now}
        return self._by_tab
