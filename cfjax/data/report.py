"""The account of what reading did to a source."""

import logging
from typing import Any, SupportsInt

logger = logging.getLogger("cfjax")

Report = dict[str, Any]


def new_report(source: str, quiet: bool = False) -> Report:
    """An empty account. Once filled, rows = pairs + repeats_merged + the sum of `dropped`."""
    return {
        "source": source,
        "columns": {},
        "rows": 0,
        "dropped": {},
        "repeats_merged": 0,
        "notices": [],
    } | ({"quiet": True} if quiet else {})


def notify(report: Report, message: str) -> None:
    """Tells the user now, and keeps the message."""
    if "quiet" not in report:
        logger.warning(message)
    report["notices"].append(message)


def count_dropped(report: Report, reason: str, rows: SupportsInt, still_seen: bool = False) -> None:
    """Counts rows that make no edge. Those that are `still_seen` stay among the events."""
    if rows := int(rows):
        report["dropped"][reason] = report["dropped"].get(reason, 0) + rows
        counted = f"{rows:,} {'row' if rows == 1 else 'rows'}"
        fate = f"Took {counted} as seen but no like" if still_seen else f"Dropped {counted}"
        notify(report, f"{fate}: {reason}.")
