"""Many devices and hosts, through JAX's own sharding: tables by columns, and lists by users."""

from cfjax._backend.mesh.columns import by_columns, keep_layout, mesh_of, side_by_side
from cfjax._backend.mesh.devices import ONE_DEVICE, Devices, DeviceSpec
from cfjax._backend.mesh.hosts import noticing_lost_workers

__all__ = [
    "ONE_DEVICE",
    "DeviceSpec",
    "Devices",
    "by_columns",
    "keep_layout",
    "mesh_of",
    "noticing_lost_workers",
    "side_by_side",
]
