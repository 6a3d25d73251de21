"""Progress bars, shown when the `sgn_tf` logger would show information."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("sgn_tf")


class Bar(tqdm):
    """Shows nothing for work that ends within a second. Other libraries take it as their class."""

    disable: bool

    def __init__(self, *arguments: Any, **options: Any) -> None:
        ours = {
            "disable": not log.isEnabledFor(logging.INFO),
            "dynamic_ncols": True,
            "delay": 1,
            # A log file keeps every refresh, so it gets few.
            "mininterval": 0.2 if sys.stderr.isatty() else 30,
            "maxinterval": 30,
        }
        self._is_plain = not sys.stderr.isatty()
        super().__init__(*arguments, **options | ours)

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        """Without a terminal: whole lines, with no bar and no carriage return."""
        if not self._is_plain:
            return super().display(msg, pos)
        state = self.format_dict
        done = f"{self.n / self.total:.0%}" if self.total else f"{self.n:,}"
        parts = done, self.format_interval(state["elapsed"]), state["postfix"]
        print(f"{self.desc.rstrip(': ')}: {', '.join(filter(None, parts))}", file=sys.stderr)
        return False

    def close(self) -> None:
        """tqdm would end its line, or wipe it."""
        if self._is_plain and not self.disable:
            self.refresh()
            self.disable = True
            self._decr_instances(self)
        super().close()

    def refresh(self, *arguments: Any, **options: Any) -> None:
        """tqdm heeds the delay only when the count changes."""
        if not self.disable and self.format_dict["elapsed"] >= self.delay:
            super().refresh(*arguments, **options)


def progress_bar(description: str, total: int | None, unit: str, done: int = 0) -> tqdm:
    return Bar(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
        if total
        else None,
    )
