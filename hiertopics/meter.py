"""Progress, as a bar in a terminal or notebook, and as plain lines in a log."""

import sys
import time

from tqdm.auto import tqdm

_SECONDS_BETWEEN_LINES = 30


class Meter:
    def __init__(self, doing: str, unit: str, is_shown: bool, total: int | None = None) -> None:
        self._bar = tqdm(
            desc=doing,
            unit=f" {unit}",
            total=total,
            leave=False,
            disable=None if is_shown else True,
        )
        self._is_log = is_shown and self._bar.disable
        self._doing, self._unit, self._done, self._last = doing, unit, 0, time.monotonic()

    def __enter__(self) -> "Meter":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def expect(self, more: int) -> None:
        self._bar.total = (self._bar.total or 0) + more

    def advance(self, count: int = 1, news: str = "") -> None:
        self._bar.update(count)
        self._done += count
        if self._is_log and (news or time.monotonic() > self._last + _SECONDS_BETWEEN_LINES):
            line = f"{time.strftime('%F %T')} {self._doing}: {self._done:,} {self._unit}. {news}"
            print(line.rstrip(), file=sys.stderr, flush=True)
            self._last = time.monotonic()
