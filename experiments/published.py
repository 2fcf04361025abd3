"""The papers' Recall@20 and NDCG@20 on the published splits."""

from cfjax.scoring.model import Model

Figure = tuple[float, float]

_FIGURES: dict[str, dict[str, Figure]] = {
    "lightgcn": {
        "gowalla": (0.1823, 0.1555),
        "yelp2018": (0.0639, 0.0525),
        "amazon-book": (0.0410, 0.0318),
    },
    "lightgcn:softmax": {"gowalla": (0.1874, 0.1571), "yelp2018": (0.0736, 0.0612)},
    "lightgcn:bsl": {"gowalla": (0.1892, 0.1590), "yelp2018": (0.0744, 0.0617)},
    "xsimgcl": {"yelp2018": (0.0723, 0.0604)},
    "ngcf": {"gowalla": (0.1570, 0.1327), "yelp2018": (0.0579, 0.0477)},
    "sgl": {"gowalla": (0.1769, 0.1502), "yelp2018": (0.0675, 0.0555)},
    "simgcl": {"gowalla": (0.1830, 0.1542), "yelp2018": (0.0721, 0.0601)},
    "directau": {"yelp2018": (0.0695, 0.0583)},  # as SELFRec's authors measured it
    "jgcf": {"gowalla": (0.1837, 0.1553)},  # as ChebyCF's authors measured it
    "ultragcn": {
        "gowalla": (0.1862, 0.1580),
        "yelp2018": (0.0683, 0.0561),
        "amazon-book": (0.0681, 0.0556),
        "ml-1m": (0.2787, 0.2642),
        "amazon-cds": (0.1622, 0.1043),
        "amazon-electronics": (0.1368, 0.0829),
    },
    "gfcf": {
        "gowalla": (0.1849, 0.1518),
        "yelp2018": (0.0697, 0.0571),
        "amazon-book": (0.0710, 0.0584),
    },
    "bspm": {
        "gowalla": (0.1920, 0.1597),
        "yelp2018": (0.0720, 0.0593),
        "amazon-book": (0.0733, 0.0609),
    },
    "itemknn": {"gowalla": (0.1570, 0.1214), "yelp2018": (0.0639, 0.0531)},  # BARS's logs
    "ease": {"gowalla": (0.1765, 0.1467), "yelp2018": (0.0657, 0.0552)},  # the same
    "auto": {  # the best with code or logs behind them, by any model
        "gowalla": (0.1941, 0.1617),
        "yelp2018": (0.0748, 0.0617),
        "amazon-book": (0.0768, 0.0637),
        "ml-1m": (0.2787, 0.2642),
        "amazon-cds": (0.1622, 0.1043),
    },
    "chebycf": {"gowalla": (0.1941, 0.1616), "amazon-book": (0.0738, 0.0613)},
}


def figure(model: Model, preset: str, data: str) -> Figure | None:
    name = type(model).__name__.lower()
    return _FIGURES.get(f"{name}:{preset}", _FIGURES.get(name, {})).get(data)
