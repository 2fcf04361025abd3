import json

import jax
import numpy as np
import pytest

import cfjax
from cfjax import InputError
from cfjax._base import tree
from cfjax.graph import Rows


class Leaf(tree.Tree):
    table: np.ndarray = cfjax.array("items", "rank")
    gains: np.ndarray = cfjax.array("rank")


class Root(tree.Tree):
    leaves: dict
    links: Rows = cfjax.array("items", "users")
    label: tuple = cfjax.static(("a", 1))


def root():
    leaves = {
        "x/y": Leaf(np.ones((3, 2), "f"), np.ones(2)),
        "z": (Leaf(np.eye(3, 1), np.ones(1)), None),
    }
    return Root(leaves, Rows.of(np.arange(12).reshape(3, 4)))


def test_a_tree_passes_through_json_and_through_jax():
    arrays = {}
    again = tree.from_arrays(json.loads(json.dumps(tree.to_arrays(root(), "s", arrays))), arrays)
    tree.check(again, users=4, items=3)
    tree.register_with_jax()
    assert jax.tree.structure(again) == jax.tree.structure(root())
    assert all(jax.tree.leaves(jax.tree.map(np.array_equal, again, root())))


def test_declared_axes_grow_and_shrink():
    changed = tree.without(tree.grown(root(), "items", 3, 5), "users", 4, np.array([1]))
    tree.check(changed, users=3, items=5)
    assert changed.links.to_scipy().toarray().tolist()[2:4] == [[8, 10, 11], [0, 0, 0]]
    assert changed.leaves["x/y"].table.sum(1).tolist() == [2, 2, 2, 0, 0]
    with pytest.raises(InputError, match="does not say which"):
        tree.grown(root().replace(leaves={"bare": np.ones(3)}), "items", 3, 5)


@pytest.mark.parametrize(
    ("leaf", "cause"),
    [
        (Leaf(np.ones((3, 2)), np.ones(5)), "gains has the shape"),
        (Leaf(np.full((3, 1), np.nan), np.ones(1)), "not finite"),
    ],
)
def test_a_damaged_tree_is_found(leaf, cause):
    with pytest.raises(ValueError, match=cause):
        tree.check(root().replace(leaves={"a": leaf}), 4, 3)
