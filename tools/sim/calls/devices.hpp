// The visible devices and their capacity. All of it needs the lock.
#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

Device& find_device(CUdevice device);

// Builds the list anew from the machine and from what cuInit saw of CUDA_VISIBLE_DEVICES.
void discover_devices();

void charge(CUdevice device, std::size_t bytes);
void refund(CUdevice device, std::size_t bytes);

}  // namespace warmpool::sim
