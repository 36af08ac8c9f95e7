// Stands in for NVIDIA's management library. It has one GPU that may not be used, and two that may.
#include <stdint.h>
#include <stdio.h>

// NOLINTBEGIN(readability-identifier-naming): NVIDIA chooses these names.
enum { kSuccess = 0, kNoPermission = 4 };

struct PciInfo {
  char legacy_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

struct Memory {
  unsigned long long total, free, used;
};

static unsigned index_of(void* device) { return (unsigned)(uintptr_t)device; }

int nvmlInit_v2(void) { return kSuccess; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 3;
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  *device = (void*)(uintptr_t)index;
  return index == 0 ? kNoPermission : kSuccess;
}

int nvmlDeviceGetUUID(void* device, char* text, unsigned size) {
  snprintf(text, size, "GPU-0000000%u-aaaa-bbbb-cccc-dddddddddddd", index_of(device));
  return kSuccess;
}

int nvmlDeviceGetName(void* device, char* text, unsigned size) {
  (void)device;
  snprintf(text, size, "NVIDIA H100");
  return kSuccess;
}

int nvmlDeviceGetPciInfo_v3(void* device, struct PciInfo* info) {
  snprintf(info->bus_id, sizeof info->bus_id, "00000000:%uB:00.0", index_of(device));
  return kSuccess;
}

int nvmlDeviceGetMemoryInfo(void* device, struct Memory* memory) {
  memory->total = 80ULL << 30;
  memory->free = (index_of(device) == 1 ? 60ULL : 79ULL) << 30;
  memory->used = memory->total - memory->free;
  return kSuccess;
}
// NOLINTEND(readability-identifier-naming)
