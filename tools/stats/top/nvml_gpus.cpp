#include "stats/top/nvml_gpus.hpp"

#include <dlfcn.h>

#include <array>

namespace warmpool::command {
namespace {

// These two are laid out as nvmlPciInfo_t and nvmlMemory_t.
struct NvmlPciInfo {
  std::array<char, 16> legacy_bus_id{};
  std::array<unsigned, 5> numbers{};
  std::array<char, 32> bus_id{};
};

struct NvmlMemory {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

// Returns whether the library has the function, and the call succeeded.
template <typename... Arguments>
bool call_nvml(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return false;
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr && function(arguments...) == 0;
}

std::string nvml_text(const char* name, void* device) {
  constexpr unsigned kLongest = 96;
  std::array<char, kLongest + 1> text{};
  return call_nvml(name, device, text.data(), kLongest) ? text.data() : "";
}

}  // namespace

std::vector<PhysicalGpu> nvml_gpus() {
  static const bool started = call_nvml("nvmlInit_v2");
  std::vector<PhysicalGpu> gpus;
  unsigned count = 0;
  if (!started || !call_nvml("nvmlDeviceGetCount_v2", &count)) return gpus;
  for (unsigned index = 0; index < count; ++index) {
    // A container may be refused some of the GPUs, or some of their figures.
    void* device = nullptr;
    if (!call_nvml("nvmlDeviceGetHandleByIndex_v2", index, &device)) continue;
    PhysicalGpu gpu;
    gpu.key = gpu.uuid = nvml_text("nvmlDeviceGetUUID", device);
    if (gpu.uuid.empty()) continue;
    gpu.name = nvml_text("nvmlDeviceGetName", device);
    gpu.index = index;
    if (NvmlPciInfo pci; call_nvml("nvmlDeviceGetPciInfo_v3", device, &pci)) {
      gpu.bus_id = pci.bus_id.data();
    }
    if (NvmlMemory memory; call_nvml("nvmlDeviceGetMemoryInfo", device, &memory)) {
      gpu.total_bytes = memory.total;
      gpu.free_bytes = memory.free;
    }
    gpus.push_back(std::move(gpu));
  }
  return gpus;
}

}  // namespace warmpool::command
