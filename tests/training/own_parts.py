"""A regulariser, a loss on vectors and a sampler, written as a user would."""

import jax

import cfjax
from cfjax import training


class Smooth(cfjax.LightGCN):
    smoothness: float = cfjax.setting(0.003, "Pulls a node's row to its layer 1.", at_least=0)

    def regularisers(self):
        return [*super().regularisers(), self.roughness]

    def roughness(self, forward, key):
        table, first = forward.layers[:2]
        return self.smoothness * ((table - first) ** 2).sum(1).mean()


class Metric(cfjax.LightGCN):
    margin: float = cfjax.setting(0.7, "How much nearer a positive must be.", above=0)
    learning_rate: float = 0.03

    def ranking_loss(self, forward):
        users, items = map(training.unit_rows, forward.pair_vectors())
        others = training.unit_rows(forward.output[forward.batch.negatives])
        gaps = (users * items).sum(-1, keepdims=True) - users @ others.mT
        return (jax.nn.relu(self.margin - gaps) * ~forward.batch.owned).mean()


class PopularNegatives(cfjax.LightGCN):
    popular: float = cfjax.setting(0.3, "Share of negatives drawn by popularity.", at_most=1)

    def draw(self, problem, key, step):
        sampler, groups = problem.sampler, self.batch_size // self.group_size
        pair_key, *keys = jax.random.split(jax.random.fold_in(key, step), 4)
        users, items = sampler.pairs(pair_key, step, self.batch_size, replacement=True)
        shape = (groups, self.negatives)
        liked = jax.random.choice(keys[0], sampler.seen.items, shape)
        uniform = jax.random.randint(keys[1], shape, 0, sampler.num_items)
        negatives = jax.numpy.where(
            jax.random.bernoulli(keys[2], self.popular, shape), liked, uniform
        )
        return sampler.batch_of(users.reshape(groups, -1), items.reshape(groups, -1), negatives)


class AllThree(Smooth, Metric, PopularNegatives):
    learning_rate: float = 0.03
