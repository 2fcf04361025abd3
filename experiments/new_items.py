"""Measures how well `Auto` recommends items that have no events, from their attributes alone.

    python -m experiments.new_items --log=log.csv --items=items.csv

A tenth of the items lose all their events. As many decoys, which nobody takes, join the catalogue
with the attributes of other items. Each user's list is then drawn from these two kinds alone.
"""

import json

import numpy as np
import pandas as pd
from absl import flags

import cfjax
from experiments.launch import launch

_LOG = flags.DEFINE_string("log", None, "A log with times.", required=True)
_ITEMS = flags.DEFINE_string("items", None, "A CSV of attributes, by item_id.", required=True)
_SEED = flags.DEFINE_integer("seed", 0, "Fixes every random choice.")
_K = 10


def main() -> None:
    log, random = cfjax.read(_LOG.value), np.random.default_rng(_SEED.value)
    new = random.random(len(log.items)) < 0.1
    train, test = (log.select_events(new[log.events.items] == each) for each in (False, True))
    items = pd.read_csv(_ITEMS.value, dtype=str)
    decoys = items.sample(int(new.sum()), random_state=random)
    decoys["item_id"] = "decoy " + decoys["item_id"]
    fitted = cfjax.fit(train, items=pd.concat([items, decoys]), seed=_SEED.value)
    pool = [*log.items.ids[new], *decoys["item_id"]]
    known = np.intersect1d(train.rows, test.rows)
    users = random.permutation(known)[:3000]
    lists = fitted.recommend(log.users.ids[users], _K, allow=pool)
    result = cfjax.evaluate(lists, test.select(np.isin(test.rows, users)), _K)
    scores = {name: round(result[name], 4) for name in (f"recall@{_K}", f"ndcg@{_K}", "users")}
    print(json.dumps(scores | {"recall_by_chance": round(_K / len(pool), 4), "pool": len(pool)}))


if __name__ == "__main__":
    launch(main)
