"""The losses of a whole batch: single-example losses, vmapped over the rows of a table."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from cfjax import losses
from cfjax._backend.device import by_device, native_call
from cfjax._backend.mesh import mesh_of
from cfjax.graph.gathers import pair_scores, sum_rows, take_rows
from cfjax.training.sampling import Batch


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
    or nothing where `skip` [G, R, M] is true. A user's loss counts for `shares` [G, R] of the
    whole; by default all count equally. Weights and shares are constants: they get no gradient.
    """

    users: Array
    items: Array
    user_weights: Array
    item_weights: Array
    skip: Array
    shares: Any = None

    def weights(self) -> Array:
        weights = (self.user_weights[..., None] * self.item_weights[:, None]).sum(2)
        return jax.lax.stop_gradient(jnp.where(self.skip, 0, weights))


def _vmapped(loss: losses.Loss, table: Array, positives: Array, negatives: Negatives) -> Array:
    scores = _group_scores(table, negatives.users, negatives.items)
    terms = jax.vmap(jax.vmap(loss))(positives, scores, negatives.weights())
    return (jax.lax.stop_gradient(negatives.shares) * terms).sum()


def _fused_forward(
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

    def portable(*args: Any) -> Any:
        value, gradients = jax.value_and_grad(_vmapped, (1, 2))(loss, *args)
        return value.astype(table.dtype), gradients

    return by_device(table, positives, negatives, native=native, portable=portable)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(loss: losses.Loss, table: Array, positives: Array, negatives: Negatives) -> Array:
    return _fused_forward(loss, table, positives, negatives)[0]


_fused.defvjp(_fused_forward, lambda _, saved, slope: (*(slope * g for g in saved), None))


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


def exposure_penalty(table: Array, exposure: Array) -> Array:
    """½ ‖row‖² for each occurrence of a row, averaged over a batch's pairs."""
    return (exposure * jax.vmap(losses.l2_penalty)(table)).sum()
