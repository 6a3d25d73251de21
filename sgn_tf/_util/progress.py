"""Progress bars, shown when the `sgn_tf` logger would show information."""

import logging
import sys

from tqdm import tqdm

log = logging.getLogger("sgn_tf")


def progress_bar(description: str, total: int | None, unit: str, done: int = 0) -> tqdm:
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        disable=not log.isEnabledFor(logging.INFO),
        dynamic_ncols=True,
        delay=1,
        # A log file keeps every refresh, so it gets few.
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=30,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
        if total
        else None,
    )
