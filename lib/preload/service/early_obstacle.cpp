#include "preload/service/early_obstacle.hpp"

#include <array>

#include "preload/routes/loaded_object.hpp"
#include "preload/service/elf_file.hpp"

namespace warmpool::preload::service {
namespace {

constexpr const char* kExecutable = "/proc/self/exe";

// The driver reads these once, when it starts.
constexpr std::array kVariablesReadAtStart = {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",
                                              "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_MODULE_LOADING",
                                              "CUDA_LAUNCH_BLOCKING"};

// The static runtime leaves no library to look for, but nvcc puts device code in a section of its
// own.
bool is_built_with_cuda() {
  bool found = false;
  for_each_loaded_object([&](const LoadedObject& object) {
    const char* const path = *object.path() != '\0' ? object.path() : kExecutable;
    found = found || is_named(path, "libcuda.so") || is_named(path, "libcudart") ||
            !ElfFile(path).section(".nv_fatbin").empty();
  });
  return found;
}

}  // namespace

std::optional<std::string> obstacle_to_early_start() {
  if (!is_built_with_cuda()) return "it is not built with CUDA";
  const ElfFile executable(kExecutable);
  if (executable.imports("fork") || executable.imports("daemon"))
    return "it may fork, and a child cannot use CUDA once its parent has started it";
  const std::string_view constants = executable.section(".rodata");
  for (const char* variable : kVariablesReadAtStart) {
    if (constants.find(variable) != std::string_view::npos)
      return std::string("it may set ") + variable;
  }
  return std::nullopt;
}

}  // namespace warmpool::preload::service
