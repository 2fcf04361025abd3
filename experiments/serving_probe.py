"""Measures one saved model in a process of its own, for `experiments.serving`.

    python -m experiments.serving_probe JOB cfjax|implicit FOLDER_OR_FILE

It imports only the library that it measures, so another environment's Python can run it.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

Served = tuple[Callable[[Any], Any], Any]  # a request for one user, and all the users


def _cfjax(path: str) -> Served:
    import cfjax

    rec = cfjax.load(path)
    return lambda user: rec.recommend([user]), rec.data.users.ids


def _implicit(folder: str) -> Served:
    import scipy.sparse as sp
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares.load(f"{folder}/als.npz")
    matrix = sp.load_npz(f"{folder}/matrix.npz")
    return lambda user: model.recommend(user, matrix[user], N=10), range(matrix.shape[0])


def _fit_implicit(folder: str) -> None:
    import scipy.sparse as sp
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors=64, random_state=0)
    model.fit(sp.load_npz(f"{folder}/matrix.npz"), show_progress=False)
    model.save(f"{folder}/als.npz")


def own_mb(process: Any = "self") -> float:
    """The memory that no other process could share: on Linux, the anonymous part of its own."""
    with open(f"/proc/{process}/smaps_rollup") as file:  # noqa: PTH123
        sizes = dict(line.split()[:2] for line in file)
    return int(sizes["Anonymous:"]) / 1024


def _rate(ask: Callable[[Any], Any], users: Sequence[Any], threads: int) -> float:
    from concurrent.futures import ThreadPoolExecutor

    def serve(first: int) -> None:
        for user in users[first::threads]:
            ask(user)

    with ThreadPoolExecutor(threads) as pool:
        began = time.perf_counter()
        list(pool.map(serve, range(threads)))
        return len(users) / (time.perf_counter() - began)


def _warm(ask: Callable[[Any], Any], users: Sequence[Any]) -> dict[str, float]:
    import statistics

    times, users = [], [users[at * 7919 % len(users)] for at in range(1500)]
    for user in users:
        began = time.perf_counter()
        ask(user)
        times.append(time.perf_counter() - began)
    one, four = (max(_rate(ask, users, threads) for _ in range(2)) for threads in (1, 4))
    return {"list_ms": 1e3 * statistics.median(times), "threads": four / one, "own_mb": own_mb()}


def _memory(ask: Callable[[Any], Any], users: Sequence[Any], count: str) -> dict[str, float]:
    first = 0.0
    for number in range(int(count)):
        ask(users[number % len(users)])
        first = own_mb() if number == int(count) // 20 else first
    return {"first_mb": first, "last_mb": own_mb()}


def main(job: str, library: str, path: str, *rest: str) -> None:
    if job == "fit":
        return _fit_implicit(path)
    ask, users = {"cfjax": _cfjax, "implicit": _implicit}[library](path)
    ask(users[0])
    jobs: dict[str, Callable[..., Any]] = {"warm": _warm, "memory": _memory}
    return print(json.dumps(jobs[job](ask, users, *rest) if job in jobs else {}))


if __name__ == "__main__":
    main(*sys.argv[1:])
