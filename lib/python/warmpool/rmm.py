"""RMM's device memory from the pool, and with it cuDF's and that of the rest of RAPIDS."""

import atexit
from typing import Any

from rmm import mr

from warmpool._errors import Error
from warmpool.lib import _native

__all__ = ["install"]

# Counting the devices would start CUDA, after which a worker could no longer choose its own.
_DEVICES = range(16)

# It serves the current device. RMM turns its MemoryError into rmm::out_of_memory.
_resource = mr.CallbackMemoryResource(_native.allocate_for_rmm, _native.free_for_rmm)


def _is_served(resource: Any) -> bool:
    while isinstance(resource, mr.UpstreamResourceAdaptor):
        resource = resource.get_upstream()
    return resource is _resource


@atexit.register
def _unstack() -> None:
    """RMM would destroy what is stacked on the resource only once Python can no longer run."""
    for device in _DEVICES:
        if _is_served(mr.get_per_device_resource(device)):
            mr.set_per_device_resource(device, _resource)


def install() -> None:
    """Makes RMM allocate from the pool. Earlier buffers keep their resource; again does nothing."""
    resources = {device: mr.get_per_device_resource(device) for device in _DEVICES}
    unserved = {device: found for device, found in resources.items() if not _is_served(found)}
    for device, found in unserved.items():
        if type(found) is not mr.CudaMemoryResource:
            raise Error(
                f"warmpool: cannot serve RMM: device {device} has been given a "
                f"{type(found).__name__}\n  call warmpool.rmm.install() first, and put any adaptor "
                "on top of rmm.mr.get_current_device_resource()"
            )
    for device in unserved:
        mr.set_per_device_resource(device, _resource)
