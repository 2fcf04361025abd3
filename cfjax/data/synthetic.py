"""A synthetic shop: made-up purchases with power-law popularity and planted tastes."""

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.events import Events, check_size, starts_of
from cfjax.data.interactions import Interactions
from cfjax.data.report import new_report
from cfjax.data.splits import seeded
from cfjax.data.vocabulary import Vocabulary

_DEPARTMENTS = (
    "Baking: Whisk, Loaf Tin, Rolling Pin, Sieve, Cake Stand",
    "Camping: Tent, Lantern, Sleeping Bag, Stove, Hammock",
    "Coffee: Grinder, Kettle, Dripper, Mug, Milk Jug",
    "Cycling: Helmet, Pump, Saddle, Pannier, Bell",
    "Garden: Trowel, Planter, Hose, Rake, Watering Can",
    "Painting: Easel, Brush Set, Palette, Canvas, Sketchbook",
    "Running: Trainers, Vest, Flask, Cap, Socks",
    "Music: Capo, Metronome, Ukulele, Tuner, Songbook",
    "Pets: Lead, Collar, Basket, Food Bowl, Chew Toy",
    "Office: Notebook, Desk Lamp, Pen, Stapler, Planner",
    "Yoga: Mat, Block, Strap, Bolster, Towel",
    "Fishing: Rod, Reel, Net, Tackle Box, Waders",
    "Knitting: Needles, Yarn, Pattern Book, Row Counter, Loom",
    "Photo: Tripod, Lens, Camera Bag, Flash, Album",
    "Games: Chess Set, Dice, Jigsaw, Card Deck, Dominoes",
    "Workshop: Chisel, Clamp, Saw, Mallet, Drill",
    "Nursery: Cot, Rattle, Bib, Blanket, Night Light",
    "Swimming: Goggles, Fins, Float, Wetsuit, Snorkel",
    "Travel: Suitcase, Adapter, Neck Pillow, Wash Bag, Atlas",
    "Climbing: Rope, Harness, Chalk Bag, Carabiner, Crash Pad",
)
_STYLES = ("Classic", "Compact", "Deluxe", "Everyday", "Blue", "Red", "Green", "Pro", "Mini", "Eco")

# A purchase follows the user's main taste, their second taste, or any taste, with these odds.
_MAIN_SHARE, _SECOND_SHARE = 0.55, 0.25
_TASTE_ROUNDS = 12
_BLOCK_PAIRS = 2**20
OPENING_TIME, _YEAR = 1_704_067_200, 366 * 86_400  # 2024, in Unix seconds


def synthetic_shop(
    users: int = 2000, items: int = 1000, interactions: int | None = None, seed: int = 0
) -> Interactions:
    """Made-up purchases of users "u0", "u1", ... and items "i0", "i1", ..., with times.

    There are exactly `interactions` distinct pairs (by default 20 a user, fewer in a tiny
    catalogue), and every user has at least one. `synthetic_names` names the items.
    """
    if interactions is None:
        interactions = users * min(20, (items + 1) // 2)
    if min(users, items) < 1 or not users <= interactions <= users * items:
        raise InputError(
            f"A shop needs users and items, and from one to {items:,} interactions a user; got "
            f"users={users}, items={items}, interactions={interactions}."
        )
    check_size(users, items, interactions)
    rng = seeded(seed)
    degrees = _degrees(users, items, interactions, rng)
    indptr = starts_of(degrees)
    indices, shelf = np.empty(interactions, np.int32), shelf_of(items)
    block = max(1, _BLOCK_PAIRS * users // interactions)
    for start in range(0, users, block):
        stop = min(start + block, users)
        indices[indptr[start] : indptr[stop]] = _purchases(degrees[start:stop], shelf, rng)
    times = rng.integers(OPENING_TIME, OPENING_TIME + _YEAR, interactions)
    return Interactions(
        Events(indptr, indices, times).sorted_in_place(),
        Vocabulary(f"u{user}" for user in range(users)),
        Vocabulary(f"i{item}" for item in range(items)),
        report=new_report("the synthetic shop") | {"rows": interactions, "synthetic": True},
        ticks_per_second=1,
    )


def synthetic_names(items: int = 1000) -> dict[str, str]:
    """Item id -> name, such as "Eco Tent (Camping)", for any shop with this many items."""
    departments = [line.replace(":", ",").split(", ") for line in _DEPARTMENTS]
    tastes, names = taste_count(items), {}
    for item, slot in enumerate(np.argsort(shelf_of(items)).tolist()):
        rank, taste = divmod(slot, tastes)
        aisle, place = divmod(taste, len(departments))
        department, *products = departments[place]
        variant, product = divmod(rank, len(products))
        edition, style = divmod(variant, len(_STYLES))
        name = f"{_STYLES[(style + product + taste) % len(_STYLES)]} {products[product]}"
        names[f"i{item}"] = f"{name}{_numeral(edition)} ({department}{_numeral(aisle)})"
    return names


def _numeral(index: int) -> str:
    return f" {index + 1}" if index else ""


def taste_count(items: int) -> int:
    return max(1, round((items / 2.5) ** 0.5))


def shelf_of(items: int) -> np.ndarray:
    """The item in each slot, where slot = popularity rank x tastes + taste.

    Shuffled, so that an item's index says nothing about it; the same for every seed, so that
    names need none.
    """
    return np.random.default_rng(0).permutation(items)


def _degrees(users: int, items: int, total: int, rng: np.random.Generator) -> np.ndarray:
    """Log-normal history lengths that add up to `total`, within half the catalogue if possible."""
    longest = max(items // 2, -(-total // users))
    activity = rng.lognormal(sigma=0.7, size=users)
    degrees = np.ones(users, np.int64)
    while missing := total - degrees.sum():
        odds = activity * (degrees < longest)
        degrees = np.minimum(degrees + rng.multinomial(missing, odds / odds.sum()), longest)
    return degrees


def _purchases(degrees: np.ndarray, shelf: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each user's distinct items, in order. Repeats are drawn again until none is missing."""
    items, tastes = len(shelf), taste_count(len(shelf))
    favourites = rng.integers(tastes, size=(2, len(degrees)))
    finished: list[np.ndarray] = []
    pending = np.empty(0, np.int64)
    missing = degrees
    while missing.any():
        buyers = np.repeat(np.arange(len(degrees)), missing)
        if len(finished) < _TASTE_ROUNDS:
            slots = _slots_by_taste(favourites[:, buyers], items, rng)
        else:  # These users have used up their tastes.
            slots = rng.integers(items, size=len(buyers))
        pending = np.sort(np.concatenate([pending, buyers << 32 | shelf[slots]]))
        pending = pending[np.diff(pending, prepend=-1) > 0]
        owned = np.bincount(pending >> 32, minlength=len(degrees))
        missing = np.where(missing > 0, degrees - owned, 0)
        done = missing[pending >> 32] == 0
        finished.append(pending[done])
        pending = pending[~done]
    return np.sort(np.concatenate(finished)) & 0xFFFFFFFF


def _slots_by_taste(favourites: np.ndarray, items: int, rng: np.random.Generator) -> np.ndarray:
    tastes = taste_count(items)
    mood, depth = rng.random((2, favourites.shape[1]))
    taste = np.select(
        [mood < _MAIN_SHARE, mood < _MAIN_SHARE + _SECOND_SHARE],
        list(favourites),
        rng.integers(tastes, size=len(mood)),
    )
    stocked = (items - taste + tastes - 1) // tastes
    # Zipf's law within a taste: the odds of rank r fall as 1 / (r + 1).
    rank = np.minimum(((stocked + 1.0) ** depth).astype(np.int64), stocked) - 1
    return rank * tastes + taste
