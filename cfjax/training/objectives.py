"""The losses of a whole batch: single-example losses, vmapped over the rows of a table."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from cfjax import losses
from cfjax._backend.device import by_device, native_call, on_native_cpu
from cfjax._backend.mesh import mesh_of
from cfjax.graph.gathers import pair_scores, sum_rows, take_rows
from cfjax.scoring.embeddings import unit_rows
from cfjax.training.sampling import Batch, draw


def _group_scores(table: Array, users: Array, negatives: Array) -> Array:
    """[G, R, M]: each of a group's users against each of its negatives."""
    if users.shape[1] == 1:
        return pair_scores(table, users, negatives)[:, None]
    return take_rows(table, users) @ take_rows(table, negatives).mT


class Negatives(struct.PyTreeNode):
    """Groups of users [G, R] with their negatives [G, M].

    A user and a negative weigh user_weights [G, R, T] @ item_weights [G, T, M], where T is 1 or 2,
    or nothing where `skip` [G, R, M] is true. A user's loss counts for `shares` [G, R] of the
    whole; by default all count equally.
    """

    users: Array
    items: Array
    user_weights: Array
    item_weights: Array
    skip: Array
    shares: Any = None

    def weights(self) -> Array:
        # XLA's reduction over so short an axis takes a quarter of a paper's step.
        sides = jnp.unstack(self.user_weights, axis=2), jnp.unstack(self.item_weights, axis=1)
        weights = sum(
            users[..., None] * items[:, None] for users, items in zip(*sides, strict=True)
        )
        return jnp.where(self.skip, 0, weights)


def _vmapped(loss: losses.Loss, table: Array, positives: Array, negatives: Negatives) -> Array:
    scores = _group_scores(table, negatives.users, negatives.items)
    terms = jax.vmap(jax.vmap(loss))(positives, scores, negatives.weights())
    return (negatives.shares * terms).sum()


def _portable_slopes(loss: losses.Loss, table: Array, *batch: Any) -> Any:
    value, gradients = jax.value_and_grad(_vmapped, (1, 2))(loss, table, *batch)
    return value.astype(table.dtype), gradients


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _loss_and_slopes(
    loss: losses.Loss, table: Array, positives: Array, negatives: Negatives
) -> tuple[Array, tuple[Array, Array]]:
    """The mean loss, with its gradients in the table and in the positives' scores."""

    def native(table: Array, positives: Array, negatives: Negatives) -> Any:
        users, items = negatives.users, negatives.items
        ids = jnp.concatenate([users.ravel(), items.ravel()])
        by_user = jax.ShapeDtypeStruct(users.shape, table.dtype)
        outputs = (by_user, by_user, jax.ShapeDtypeStruct((len(ids), table.shape[1]), table.dtype))
        kernel = native_call("shared_loss.losses_and_gradients", outputs, loss=loss.__name__)
        weights = (
            w.astype(table.dtype)
            for w in (negatives.shares, negatives.user_weights, negatives.item_weights)
        )
        terms, slopes, gradients = kernel(table, users, items, positives, *weights, negatives.skip)
        return terms.sum(), (sum_rows(ids, gradients, rows=len(table)), -slopes)

    portable = functools.partial(_portable_slopes, loss)
    return by_device(table, positives, negatives, native=native, portable=portable)


@_loss_and_slopes.defjvp
def _second_derivatives(loss: losses.Loss, primals: Any, tangents: Any) -> Any:
    return jax.jvp(functools.partial(_portable_slopes, loss), primals, tangents)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _fused(loss: losses.Loss, table: Array, positives: Array, negatives: Negatives) -> Array:
    return _loss_and_slopes(loss, table, positives, negatives)[0]


@functools.partial(_fused.defjvp, symbolic_zeros=True)
def _first_derivative(loss: losses.Loss, primals: Any, tangents: Any) -> tuple[Array, Array]:
    value, slopes = _loss_and_slopes(loss, *primals)
    changes = [(s * t).sum() for s, t in zip(slopes, tangents[:2], strict=True) if _moves(t)]
    # The kernel has no gradient in the weights.
    for name in ("user_weights", "item_weights", "shares"):
        if _moves(tangent := getattr(tangents[2], name)):

            def of_weights(weights: Array, name: str = name) -> Array:
                return _vmapped(loss, primals[0], primals[1], primals[2].replace(**{name: weights}))

            change = jax.jvp(of_weights, [getattr(primals[2], name)], [tangent])[1]
            changes.append(change.astype(value.dtype))
    return value, sum(changes, jnp.zeros_like(value))


def _moves(tangent: Any) -> bool:
    return not isinstance(tangent, jax.custom_derivatives.SymbolicZero)


def mean_loss(loss: losses.Loss, table: Array, positives: Array, negatives: Negatives) -> Array:
    """The mean of a single-example loss over users whose positives scored `positives` [G, R].

    On a CPU, the built-in losses over shared negatives run as one kernel with their gradient.
    """
    if negatives.shares is None:
        negatives = negatives.replace(shares=jnp.full(positives.shape, 1 / positives.size))
    if loss is losses.bce:
        pushes = mean_loss(losses.bpr, table, jnp.zeros_like(positives), negatives)
        return (negatives.shares * jax.nn.softplus(-positives)).sum() + pushes
    built_in = loss in (losses.bpr, losses.softmax, losses.decoupled_softmax)
    fused = built_in and negatives.users.shape[1] > 1 and table.dtype == jnp.float32
    fused = fused and mesh_of(table) is None  # the kernel needs whole rows
    return (_fused if fused else _vmapped)(loss, table, positives, negatives)


def loss_bytes(users: int, group_size: int, negatives: int, width: int, built_in: bool) -> int:
    """At most the memory of `mean_loss` and its gradient."""
    scores, rows = users * negatives, users + users * negatives // group_size
    if group_size == 1:  # no rows are gathered
        return 64 * (scores + users)
    fused = built_in and on_native_cpu()
    return (2 if fused else 28) * scores + 4 * (2 if fused else 4) * rows * width + 64 * rows


def sampled_loss(loss: losses.Loss, table: Array, batch: Batch) -> Array:
    """The mean of a single-example loss over a batch, scored by the table's dot products."""
    weights = batch.weights[..., None], jnp.ones(batch.negatives.shape)[:, None]
    negatives = Negatives(batch.users, batch.negatives, *weights, batch.owned)
    return mean_loss(loss, table, pair_scores(table, batch.users, batch.items), negatives)


def cosine_table(table: Array, temperature: float) -> Array:
    """A table whose dot products are the cosines of this one's, over the temperature."""
    return unit_rows(table) / temperature**0.5


def _each_other(queries: Array, keys: Array, counted: Array) -> Negatives:
    """In groups of pairs [G, R], each counted query's negatives are the other counted keys."""
    own = jnp.broadcast_to(jnp.eye(keys.shape[1], dtype=bool), (*keys.shape, keys.shape[1]))
    return Negatives(queries, keys, counted[..., None], counted[:, None], own)


def in_batch_softmax(table: Array, batch: Batch, group_size: int, kappa: float) -> Array:
    """Softmax in which a pair's negatives are the items of the rest of its group."""
    users, items = (ids.reshape(-1, group_size) for ids in (batch.users, batch.items))
    positives = pair_scores(table, users, items)
    negatives = _each_other(users, items, jnp.ones(users.shape))
    plain = mean_loss(losses.decoupled_softmax, table, positives, negatives)
    return kappa * plain + (kappa - 1) * positives.mean()


def noise_contrast(table: Array, view: Array, ids: Array, temperature: float) -> Array:
    """InfoNCE between two views of the distinct rows in each group of `ids` [G, R]."""
    ids = jnp.sort(ids, axis=1)
    first = jnp.diff(ids, axis=1, prepend=-1) != 0
    rows = jnp.concatenate([take_rows(each, ids.ravel()) for each in (table, view)])
    rows = cosine_table(rows, temperature)
    queries, keys = jnp.arange(len(rows), dtype=jnp.int32).reshape(2, *ids.shape)
    negatives = _each_other(queries, keys, first.astype(table.dtype))
    negatives = negatives.replace(shares=first / (len(ids) * first.sum(1, keepdims=True)))
    return mean_loss(losses.softmax, rows, pair_scores(rows, queries, keys), negatives)


def contrast_with_all(
    table: Array,
    view: Array,
    ids: Array,
    nodes: range,
    temperature: float,
    drawn: int | None,
    key: Array,
) -> Array:
    """InfoNCE of each row in `ids` [G, R], repeats included, against all the `nodes` of a view.

    With `drawn`, each group has that many of them, which weigh as much as all would.
    """
    count = min(drawn or len(nodes), len(nodes))
    if count < len(nodes):
        others = draw(key, jnp.int32(0), len(ids) * count, len(nodes), replacement=False)
    else:
        others = jnp.tile(jnp.arange(count, dtype=jnp.int32), len(ids))
    others = others.reshape(len(ids), count) + nodes.start
    rows = [
        take_rows(table, ids.ravel()),
        take_rows(view, jnp.concatenate([ids.ravel(), others.ravel()])),
    ]
    both = cosine_table(jnp.concatenate(rows), temperature)
    queries, keys, rest = jnp.split(
        jnp.arange(len(both), dtype=jnp.int32), [ids.size, 2 * ids.size]
    )
    queries, keys = queries.reshape(ids.shape), keys.reshape(ids.shape)
    weights = jnp.full((*ids.shape, 1), len(nodes) / count), jnp.ones(others.shape)[:, None]
    own = ids[..., None] == others[:, None]
    negatives = Negatives(queries, rest.reshape(others.shape), *weights, own)
    return mean_loss(losses.softmax, both, pair_scores(both, queries, keys), negatives)


def uniformity(rows: Array) -> Array:
    """log mean exp(−2 ‖x − y‖²), over the pairs within each group of unit vectors [G, R, width]."""
    groups, size = rows.shape[:2]
    closeness = jnp.where(jnp.eye(size, dtype=bool), 0, jnp.exp(4 * (rows @ rows.mT) - 4))
    return jnp.log(closeness.sum() / (groups * size * (size - 1)))
