"""The devices of a job: placing arrays on them, sharing out work, and who writes."""

import dataclasses
import functools
import itertools
import numbers
import zlib
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding

from cfjax._backend.mesh.columns import AXIS, layout
from cfjax._backend.mesh.hosts import join_hosts, noticing_lost_workers
from cfjax._base.errors import InputError

DeviceSpec: TypeAlias = "int | str | Sequence[Any] | Devices | None"


@dataclasses.dataclass(frozen=True)
class Devices:
    """Some of `jax.devices()`; without any, JAX's default device and no mesh.

    In a job of several processes, each must make the same calls in the same order.
    """

    members: tuple[Any, ...] = ()

    @classmethod
    def of(cls, spec: DeviceSpec) -> "Devices":
        """From a count, "all", or a list of JAX devices."""
        if spec is None or isinstance(spec, Devices):
            return spec or cls()
        join_hosts()
        everything = jax.devices()
        chosen: Any = int(spec) if isinstance(spec, str) and spec.isdecimal() else spec
        if isinstance(chosen, numbers.Integral) and not isinstance(chosen, bool):
            if not 1 <= int(chosen) <= len(everything):
                raise InputError(
                    f"devices is {chosen}, but JAX sees {len(everything)} "
                    f"({everything[0].device_kind}). JAX_NUM_CPU_DEVICES makes virtual CPU ones."
                )
            chosen = everything[: int(chosen)]
        chosen = everything if isinstance(chosen, str) and chosen.lower() == "all" else chosen
        members = tuple(chosen) if isinstance(chosen, list | tuple) else ()
        if not members or not all(isinstance(each, jax.Device) for each in members):
            raise InputError(f'devices is a count, "all" or a list of JAX devices, not {spec!r}.')
        if jax.process_count() > 1 and list(members) != everything:
            raise InputError(f"A job of several processes uses all its {len(everything)} devices.")
        return cls(() if members == (everything[0],) else tuple(dict.fromkeys(members)))

    @property
    def count(self) -> int:
        return len(self.members) or 1

    @property
    def local(self) -> list[Any]:
        """This process's own."""
        own = [each for each in self.members if each.process_index == jax.process_index()]
        return own or jax.local_devices()[:1]

    @property
    def spans_processes(self) -> bool:
        return len(self.local) < self.count

    @property
    def writes(self) -> bool:
        """Whether this is the one process that writes files and progress."""
        return not self.spans_processes or jax.process_index() == 0

    def place(self, tree: Any, table_shape: tuple[int, ...] = (-1,)) -> Any:
        """Spreads arrays of the table's shape by columns, and copies the rest to every device.

        Columns of zeros make the shares equal.
        """
        if not self.members:
            return jax.device_put(tree)
        mesh = Mesh(np.array(self.members), (AXIS,))

        def placed(leaf: Any) -> jax.Array:
            array, sharding = np.asarray(leaf), NamedSharding(mesh, layout(leaf, table_shape))
            if array.shape == table_shape and table_shape[1] % self.count:
                array = np.pad(array, ((0, 0), (0, -table_shape[1] % self.count)))
            return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

        # A graph holds the same structure by rows and by columns.
        copies = {key: placed(a) for key, a in {id(a): a for a in jax.tree.leaves(tree)}.items()}
        return jax.tree.map(lambda leaf: copies[id(leaf)], tree)

    def fetch(self, tree: Any) -> Any:
        """Copies of whole arrays, on the host."""

        def fetched(array: jax.Array) -> np.ndarray:
            if array.is_fully_addressable or array.is_fully_replicated:
                return np.array(array)
            return multihost_utils.process_allgather(array, tiled=True)

        with noticing_lost_workers():
            return jax.tree.map(fetched, tree)

    def from_each(self, tree: Any) -> Any:
        """Every process's host arrays, along a new first axis."""
        if not self.spans_processes:
            return jax.tree.map(lambda array: np.asarray(array)[None], tree)
        with noticing_lost_workers():
            return multihost_utils.process_allgather(tree)

    def check_same(self, what: str, describe: Callable[[], Any]) -> None:
        """Raises, in every process, unless they all describe a thing alike."""
        if self.spans_processes:
            digests = self.from_each(np.uint32(zlib.crc32(repr(describe()).encode())))
            if (digests != digests[0]).any():
                raise InputError(f"The processes of this job differ in their {what}.")

    def write_once(self, write: Callable[[], Any]) -> None:
        """One process calls `write`, and the others wait for it to finish."""
        failed = np.int32(1)
        try:
            if self.writes:
                write()
            failed = np.int32(0)
        finally:
            anyone_failed = self.from_each(failed).any()
        if anyone_failed:
            raise InputError("Process 0 could not write its file; its own message says why.")

    def share_out(
        self, work: Callable[[Any, Any], Any], copy: Callable[[], Any], jobs: Sequence[Any]
    ) -> Generator[Any, None, None]:
        """Yields `work(copy(), job)` for each job in turn. `copy` is called once on each device.

        Results are pytrees of host arrays, all of the same shapes, and every process gets them all.
        """
        local = self.local
        first = len(local) * jax.process_index() * self.spans_processes
        own_copy = functools.cache(lambda slot: copy())

        def on_device(start: int, slot: int) -> Any:
            with jax.default_device(local[slot]):
                return work(own_copy(slot), jobs[min(start + first + slot, len(jobs) - 1)])

        with ThreadPoolExecutor(len(local)) as pool:
            for start in range(0, len(jobs), self.count):
                own = pool.map(functools.partial(on_device, start), range(len(local)))
                done = self.from_each(jax.tree.map(lambda *arrays: np.stack(arrays), *own))
                places = np.ndindex(self.count // len(local), len(local))
                for place in itertools.islice(places, len(jobs) - start):
                    yield jax.tree.map(lambda array, place=place: array[place], done)


ONE_DEVICE = Devices()
