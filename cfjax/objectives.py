"""The losses of a whole batch: single-example losses, vmapped over the rows of a table."""

import functools

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from cfjax import losses
from cfjax.device import by_device, native_call
from cfjax.graph.gathers import pair_scores, sum_rows, take_rows
from cfjax.sampling import Batch


def _over_batch(loss: losses.Loss) -> losses.Loss:
    return jax.vmap(jax.vmap(loss))


def _group_scores(table: Array, users: Array, negatives: Array) -> Array:
    """[G, R, M]: each of a group's users against each of its negatives."""
    if users.shape[1] == 1:
        return pair_scores(table, users, negatives)[:, None]
    return take_rows(table, users) @ take_rows(table, negatives).mT


def unit_rows(table: Array) -> Array:
    """Rows scaled to length 1; zero rows stay zero, with a finite gradient."""
    return table * jax.lax.rsqrt((table**2).sum(-1, keepdims=True) + 1e-24)


class Negatives(struct.PyTreeNode):
    """Groups of users [G, R] with their negatives [G, M].

    A user and a negative weigh user_weights [G, R, T] @ item_weights [G, T, M], where T is 1 or 2,
    or nothing where `skip` [G, R, M] is true. Weights are constants: they get no gradient.
    """

    users: Array
    items: Array
    user_weights: Array
    item_weights: Array
    skip: Array

    def weights(self) -> Array:
        weights = (self.user_weights[..., None] * self.item_weights[:, None]).sum(2)
        return jax.lax.stop_gradient(jnp.where(self.skip, 0, weights))


def _portable_bpr(table: Array, positives: Array, negatives: Negatives) -> Array:
    scores = _group_scores(table, negatives.users, negatives.items)
    return _over_batch(losses.bpr)(positives, scores, negatives.weights()).mean()


def _native_bpr(table: Array, positives: Array, negatives: Negatives) -> tuple[Array, ...]:
    users, items = negatives.users, negatives.items
    ids = jnp.concatenate([users.ravel(), items.ravel()])
    by_user = jax.ShapeDtypeStruct(users.shape, table.dtype)
    by_id = jax.ShapeDtypeStruct((len(ids), table.shape[1]), table.dtype)
    user_weights = (negatives.user_weights / negatives.skip.size).astype(table.dtype)
    terms, slopes, gradients = native_call("softplus.shared_softplus", (by_user, by_user, by_id))(
        table, users, items, positives, user_weights, negatives.item_weights.astype(table.dtype),
        negatives.skip,
    )  # fmt: skip
    return terms.sum(), sum_rows(ids, gradients, rows=len(table)), -slopes


def _bpr_and_gradients(table: Array, positives: Array, negatives: Negatives) -> tuple[Array, ...]:
    def portable(*args: Array) -> tuple[Array, ...]:
        value, gradients = jax.value_and_grad(_portable_bpr, (0, 1))(*args)
        return value.astype(table.dtype), *gradients

    return by_device(table, positives, negatives, native=_native_bpr, portable=portable)


@jax.custom_vjp
def _shared_bpr(table: Array, positives: Array, negatives: Negatives) -> Array:
    return _bpr_and_gradients(table, positives, negatives)[0]


def _shared_bpr_forward(*args: Array) -> tuple[Array, list[Array]]:
    value, *gradients = _bpr_and_gradients(*args)  # type: ignore[arg-type]
    return value, gradients


_shared_bpr.defvjp(_shared_bpr_forward, lambda saved, slope: (*(slope * g for g in saved), None))


def mean_bpr(table: Array, positives: Array, negatives: Negatives) -> Array:
    """The mean of `losses.bpr` over users whose positives scored `positives` [G, R]."""
    fused = negatives.users.shape[1] > 1 and table.dtype == jnp.float32
    return (_shared_bpr if fused else _portable_bpr)(table, positives, negatives)


def sampled_loss(loss: losses.Loss, table: Array, batch: Batch) -> Array:
    """The mean of a single-example loss over a batch, scored by the table's dot products."""
    positives = pair_scores(table, batch.users, batch.items)
    weights = batch.user_weights[..., None], batch.negative_weights[:, None]
    negatives = Negatives(batch.users, batch.negatives, *weights, batch.owned)
    if loss is losses.bpr:
        return mean_bpr(table, positives, negatives)
    if loss is losses.bce:
        as_bpr = mean_bpr(table, jnp.zeros_like(positives), negatives)
        return jax.nn.softplus(-positives).mean() + as_bpr
    scores = _group_scores(table, batch.users, batch.negatives)
    return _over_batch(loss)(positives, scores, negatives.weights()).mean()


def _against_group(
    loss: losses.Loss, queries: Array, keys: Array, counted: Array, temperature: float
) -> Array:
    """The loss of each query [G, R, d]: its own key is its positive, its group's the negatives."""

    @jax.checkpoint
    def group(arrays: tuple[Array, Array, Array]) -> Array:
        query, key, weights = unit_rows(arrays[0]) / temperature, unit_rows(arrays[1]), arrays[2]
        others = weights * (1 - jnp.eye(len(key), dtype=key.dtype))
        return jax.vmap(loss)((query * key).sum(1), query @ key.T, others)

    return jax.lax.map(group, (queries, keys, counted))


def in_batch_softmax(
    table: Array, batch: Batch, group_size: int, temperature: float, kappa: float
) -> Array:
    """Softmax on cosines, in which a pair's negatives are the items of the rest of its group."""
    loss = functools.partial(losses.decoupled_softmax, kappa=kappa)
    users, items = (
        take_rows(table, ids.reshape(-1, group_size)) for ids in (batch.users, batch.items)
    )
    return _against_group(loss, users, items, jnp.ones(users.shape[:2]), temperature).mean()


def noise_contrast(table: Array, view: Array, ids: Array, temperature: float) -> Array:
    """InfoNCE between two views of the distinct rows among `ids` [n]."""
    order = jnp.arange(len(ids))
    first = jnp.full(len(table), len(ids)).at[ids].min(order)[ids] == order
    rows = (take_rows(table, ids[None]), take_rows(view, ids[None]))
    terms = _against_group(losses.softmax, *rows, first[None].astype(table.dtype), temperature)
    return (terms[0] * first).sum() / first.sum()


def exposure_penalty(table: Array, exposure: Array) -> Array:
    """½ ‖row‖² for each occurrence of a row, averaged over a batch's pairs."""
    return (exposure * jax.vmap(losses.l2_penalty)(table)).sum()
