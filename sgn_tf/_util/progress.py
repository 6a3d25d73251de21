"""Progress bars, shown when the `sgn_tf` logger would show information."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("sgn_tf")


class Bar(tqdm):
    """Shows nothing for work that ends within a second. Other libraries take it as their class."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        ours = {
            "disable": not log.isEnabledFor(logging.INFO),
            "dynamic_ncols": True,
            "delay": 1,
            # A log file keeps every refresh, so it gets few.
            "mininterval": 0.2 if sys.stderr.isatty() else 30,
            "maxinterval": 30,
        }
        super().__init__(*arguments, **options | ours)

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
