"""The account of what reading did to a source."""

import logging
from typing import Any

logger = logging.getLogger("cfjax")

Report = dict[str, Any]


def new_report(source: str) -> Report:
    """An empty account. Once filled, rows = pairs + repeats_merged + the sum of `dropped`."""
    return {
        "source": source,
        "columns": {},
        "rows": 0,
        "dropped": {},
        "repeats_merged": 0,
        "notices": [],
    }


def notify(report: Report, message: str) -> None:
    """Tells the user now, and keeps the message."""
    logger.warning(message)
    report["notices"].append(message)


def count_dropped(report: Report, reason: str, rows: int) -> None:
    if rows:
        report["dropped"][reason] = report["dropped"].get(reason, 0) + int(rows)
        notify(report, f"Dropped {rows:,} {'row' if rows == 1 else 'rows'}: {reason}.")
