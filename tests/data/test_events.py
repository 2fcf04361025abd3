"""Events against a plain list of rows, on small random logs."""

import collections
import dataclasses

import numpy as np
import pytest

from cfjax._base.errors import InputError
from cfjax.data import Interactions, Vocabulary, events, k_core, split, synthetic_shop
from cfjax.data.likes import weigh
from cfjax.data.report import new_report

Row = collections.namedtuple("Row", "user item time value")
SEEDS = range(60)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(events, "_BLOCK", 8)


def draw(seed, size=40, users=6):
    numbers = np.random.default_rng(seed).integers([users, users - 1, 9, 4], size=(size, 4))
    return [Row(f"u{u}", f"i{i}", t, [-1, 1, 2, 3][v]) for u, i, t, v in numbers.tolist()]


def log(rows, weighted=True, timed=True, **traits):
    users, items, times, values = map(np.array, zip(*rows, strict=True))
    ids = Vocabulary(np.unique(users)), Vocabulary(np.unique(items))
    return Interactions.from_indices(
        *(ids[0].lookup(users), ids[1].lookup(items), *ids),
        times=times if timed else None,
        values=values,
        weights=weigh(new_report("", quiet=True), values, weighted=weighted),
        weighted=weighted,
        **traits,
    )


def listed(data):
    """Each user's events in the order that the log has them."""
    own = data.events
    times = [None] * own.size if own.times is None else own.times
    rows = map(Row, data.users.ids[own.users], data.items.ids[own.items], times, own.values)
    return sorted(rows, key=lambda row: row.user)


def in_order(rows):
    return sorted(rows, key=lambda row: (row.user, row.time))


def edges(data, matrix=None):
    entries = (data.matrix if matrix is None else matrix).tocoo()
    names = zip(data.users.ids[entries.row], data.items.ids[entries.col], strict=True)
    return dict(zip(names, entries.data, strict=True))


def sums(rows):
    return sum(
        (collections.Counter({row[:2]: row.value}) for row in rows if row.value > 0),
        collections.Counter(),
    )


def test_events_keep_row_order_among_equal_times_and_make_the_matrices():
    for rows in map(draw, SEEDS):
        data = log(rows)
        assert listed(data) == in_order(rows)
        assert edges(data) == sums(rows)
        assert edges(log(rows, weighted=False, timed=False)) == dict.fromkeys(sums(rows), 1)
        assert edges(data, data.seen) == {row[:2]: 1 for row in rows}
        firsts = {row[:2]: row.time for row in in_order(rows)[::-1] if row.value > 0}
        assert data.times.tolist() == [firsts[pair] for pair in edges(data)]


def test_a_log_without_times_or_repeats_is_its_own_matrix():
    ids = Vocabulary.range(3)
    data = Interactions.from_indices([2, 0, 2], [1, 2, 0], ids, ids)
    assert data.matrix.indices is data.events.items
    assert data.matrix.indptr is data.events.starts
    assert data.seen is data.matrix


def test_pairs_have_the_digest_that_old_checkpoints_hold():
    assert (
        synthetic_shop(60, 40, 500).fingerprint()
        == "2a9a2027a08b434fcbad794ea5d728724a9748be24851f38e332fa6a034f25a4"
    )


@pytest.mark.parametrize("by", ["user", "time", "last"])
def test_a_split_divides_the_events_and_no_pair_is_on_both_sides(by):
    for seed in SEEDS:
        rows = draw(seed)
        train, test = split(log(rows), 0.3, by, seed)
        early, late = listed(train), listed(test)
        assert sorted(early + late) == sorted(rows)
        assert edges(train) == sums(early)
        assert edges(test.with_repeats()) == sums(late)
        assert edges(test).keys() == sums(late).keys() - {row[:2] for row in early}
        if by == "user":
            assert test.repeats is None
        else:
            assert in_order(early + late) == in_order(rows)
        if by == "time":
            assert max(row.time for row in early) < min(row.time for row in late)
        if by == "last":
            likes = collections.Counter(row.user for row in rows if row.value > 0)
            assert [row.user for row in late if row.value > 0] == sorted(
                u for u in likes if likes[u] > 1
            )


@pytest.mark.parametrize("by", ["time", "last"])
def test_what_happens_in_the_test_part_never_changes_training(by):
    for seed in SEEDS:
        train, test = split(log(draw(seed)), 0.3, by)
        louder = [row._replace(value=7 * row.value) for row in listed(test)]
        again, _ = split(log(listed(train) + louder), 0.3, by)
        assert again.events_fingerprint() == train.events_fingerprint()


def test_the_core_and_a_new_numbering_keep_events_whole():
    for rows in map(draw, SEEDS):
        data = log(rows)
        core = k_core(data, 2, 3)
        kept = [row for row in rows if row.user in core.users.ids and row.item in core.items.ids]
        assert listed(core) == in_order(kept)
        moved = data.reindex(Vocabulary(["u4", "x", "u1"]), Vocabulary(["i3", "i0"]))
        assert (listed(moved), edges(moved)) == (listed(data), edges(data))
        rest = data.without_users([1])
        assert listed(rest) == [row for row in listed(data) if row.user != data.users.ids[1]]
        assert data.users.ids[1] not in rest.users.ids


@pytest.mark.parametrize("size", [1, 15, 400])
def test_new_events_take_their_places_and_copies_count_once(size):
    for seed in SEEDS[: 60 if size < 100 else 3]:
        rows = draw(seed)
        batch = draw(seed + 100, size, users=8) + rows[: size // 3]
        held, fresh = collections.Counter(rows), []
        for row in batch:
            held[row] -= 1
            fresh += [row] * (held[row] < 0)
        data = log(rows)
        whole, added = data.merged(log(batch, weighted=False))
        assert (listed(whole), listed(added)) == (in_order(rows + fresh), in_order(fresh))
        assert edges(whole) == sums(rows + fresh)
        assert whole.users.ids[: len(data.users)].tolist() == data.users.ids.tolist()
        assert whole.extended(log(batch)).events_fingerprint() == whole.events_fingerprint()
        assert listed(data) == in_order(rows)


@pytest.mark.parametrize("listwise", [False, True])
def test_without_times_only_a_weighted_log_counts_a_batch_twice(listwise):
    rows, batch = draw(0), draw(1, 9, users=8)
    plain, more = (log(part, False, False, in_order=listwise) for part in (rows, batch))
    once = plain.extended(more)
    assert edges(once).keys() == sums(rows + batch).keys()
    assert once.merged(more)[1].events.size == 0
    twice = log(rows, timed=False, in_order=listwise).extended(more).extended(more)
    assert edges(twice) == sums(rows + batch + batch)
    expected = [row._replace(time=None) for row in rows + batch + batch]
    assert listed(twice) == sorted(expected, key=lambda row: row[: 2 - listwise])


def test_new_events_follow_the_logs_unit_and_threshold():
    second = 1_700_000_000
    data = dataclasses.replace(log([Row("u", "a", second, 5)], False), min_value=4)
    whole = data.extended(log([Row("u", "b", (second - 3) * 1000 + 250, 2)]))
    assert listed(whole) == [("u", "b", second - 3, 2), ("u", "a", second, 5)]
    assert edges(whole) == {("u", "a"): 1}
    assert listed(data.extended(log([Row("u", "c", 0, 5)], timed=False)))[1].time == second
    with pytest.raises(InputError, match="new events are plain numbers"):
        data.extended(log([Row("u", "b", 17, 5)]))


def test_arrays_give_the_log_back_without_copies_and_damage_is_found():
    _, test = split(log(draw(0)), 0.5, "time")
    arrays = test.to_arrays("log/")
    again = Interactions.from_arrays(arrays, "log/")
    assert (again.events_fingerprint(), again.report) == (test.events_fingerprint(), test.report)
    assert again.events.times is arrays["log/events/times"]
    assert edges(again) == edges(test)
    for name, damage in [
        ("items", lambda items: items + 5),
        ("starts", lambda starts: starts[::-1]),
        ("weights", lambda weights: weights * np.nan),
        ("times", lambda times: times[1:]),
    ]:
        key = f"log/events/{name}"
        with pytest.raises(InputError, match="damaged"):
            Interactions.from_arrays(arrays | {key: damage(arrays[key])}, "log/")
