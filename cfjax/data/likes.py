"""Which events are likes, and what each weighs. The others still count as seen."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from cfjax.data.events import as_weights
from cfjax.data.report import Report, count_dropped

_AGAINST = re.compile(
    r"\b(return(s|ed)?|refund\w*|dislike\w*|unlike[ds]?|cancel\w*|chargebacks?|remov\w+|skip(s|ped)?"
    r"|hide|hidden|reject\w*|down ?vot\w+|thumbs? ?down|not ?(interested|liked?))\b"
)


def kind_key(kind: str) -> str:
    """What the spellings of one kind share: `Add to cart` and `add_to_cart` are one."""
    return re.sub(r"[\s_.]+", "", unicodedata.normalize("NFKC", kind).casefold())


def is_against(kind: str, whole: bool = False) -> bool:
    """Whether a kind of event, such as `Refund` or `removeFromCart`, speaks against its item.

    `whole` allows no other words in it.
    """
    words = re.sub(
        r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", unicodedata.normalize("NFKC", kind)
    ).casefold()
    return bool(_AGAINST.fullmatch(words.strip()) if whole else _AGAINST.search(words))


def weigh(
    report: Report,
    values: np.ndarray | None,
    min_value: float | None = None,
    weighted: bool = False,
    kinds: np.ndarray | None = None,
    kind_names: Sequence[str] = (),
    dislikes: Mapping[str, np.ndarray] | None = None,
) -> np.ndarray | None:
    """`Events.weights`. A missing value is a like of weight 1; `report` counts what is no like.

    `dislikes` marks further events that are none, by reason.
    """
    faults = {}
    if values is not None:
        if min_value is not None:
            faults[f"value below {min_value:g}"] = values < values.dtype.type(min_value)
        if weighted:
            faults["value not positive"] = values <= 0
        elif min_value is None:
            faults["negative value"] = values < 0
    if kinds is not None:
        against = [index for index, name in enumerate(kind_names) if is_against(name)]
        faults |= {f"kind {kind_names[index]!r}": kinds == index for index in against}
    likes = np.ones((), bool)
    for reason, faulty in {**faults, **(dislikes or {})}.items():
        count_dropped(report, reason, int(np.count_nonzero(likes & faulty)), still_seen=True)
        likes = likes & ~faulty
    if weighted and values is not None:
        return as_weights(np.where(likes, np.where(np.isnan(values), 1, values), 0))
    return None if likes.all() else likes.astype(np.float32)
