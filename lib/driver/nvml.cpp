#include "driver/nvml.hpp"

#include <dlfcn.h>

#include <string>

#include "driver/context.hpp"

namespace warmpool::driver::nvml {
namespace {

// Laid out as nvmlMemory_t.
struct MemoryFigures {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

// Each call returns zero for success. Both pointers are null if NVML is not installed.
struct Calls {
  int (*find)(const char* uuid, void** device) = nullptr;
  int (*read)(void* device, MemoryFigures* figures) = nullptr;
};

Calls load_calls() {
  void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {};
  const auto start = reinterpret_cast<int (*)()>(dlsym(library, "nvmlInit_v2"));
  if (start == nullptr || start() != 0) return {};
  return {reinterpret_cast<decltype(Calls::find)>(dlsym(library, "nvmlDeviceGetHandleByUUID")),
          reinterpret_cast<decltype(Calls::read)>(dlsym(library, "nvmlDeviceGetMemoryInfo"))};
}

}  // namespace

std::optional<std::size_t> free_bytes(const CUuuid& device) {
  static const Calls calls = load_calls();
  if (calls.find == nullptr || calls.read == nullptr) return std::nullopt;
  const std::string uuid = uuid_text(device);
  for (const char* prefix : {"GPU", "MIG"}) {
    void* handle = nullptr;
    MemoryFigures figures;
    if (calls.find((prefix + uuid.substr(uuid.find('-'))).c_str(), &handle) == 0 &&
        calls.read(handle, &figures) == 0) {
      return figures.free;
    }
  }
  return std::nullopt;
}

}  // namespace warmpool::driver::nvml
