#include "memory/transports.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "base/log.hpp"
#include "base/printable.hpp"

// Each weak symbol is null unless the program has it. They reveal code that is linked statically,
// and so has no file of its own. warmpool/redirect.h defines `warmpool_redirect_uses_ipc`.
extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming)
[[gnu::weak, gnu::visibility("default")]] int ncclGetVersion(int* version);
[[gnu::weak, gnu::visibility("default")]] void ucp_get_version(unsigned*, unsigned*, unsigned*);
[[gnu::weak, gnu::visibility("default")]] extern const char warmpool_redirect_uses_ipc;
}

namespace warmpool {
namespace {

using Sign = std::optional<std::string>;

constexpr std::array<std::string_view, 4> kTransportStems = {"libucp", "libuct", "libmpi",
                                                             "libmpich"};
constexpr int kFirstNcclThatChecksTheRange = 22800;

const char* variable_text(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr && *text != '\0' ? text : nullptr;
}

std::optional<long long> variable_number(const char* name) {
  const char* text = variable_text(name);
  return text != nullptr ? std::optional(std::strtoll(text, nullptr, 0)) : std::nullopt;
}

// Nothing may throw inside dl_iterate_phdr, which holds a lock.
std::vector<std::string> loaded_files() {
  std::vector<std::string> paths;
  const auto add = [](dl_phdr_info* info, std::size_t /*size*/, void* list) noexcept {
    try {
      static_cast<std::vector<std::string>*>(list)->emplace_back(info->dlpi_name);
      return 0;
    } catch (const std::bad_alloc&) {
      return 1;
    }
  };
  if (dl_iterate_phdr(add, &paths) != 0) throw std::bad_alloc();
  return paths;
}

unsigned long long count_of_loads() {
  unsigned long long loads = 0;
  const auto read = [](dl_phdr_info* info, std::size_t /*size*/, void* count) noexcept {
    *static_cast<unsigned long long*>(count) = info->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &loads);
  return loads;
}

Sign sign_of_nccl_in_graphs() {
  if (variable_number("NCCL_GRAPH_REGISTER") != 0) {
    return "NCCL is loaded, and NCCL_GRAPH_REGISTER is not 0";
  }
  return std::nullopt;
}

// NCCL registers captured buffers by itself, and others when the program asks.
Sign sign_of_nccl(int (*get_version)(int*)) {
  if (get_version == nullptr) return std::nullopt;
  if (Sign sign = sign_of_nccl_in_graphs()) return sign;
  int version = 0;
  get_version(&version);
  if (version < kFirstNcclThatChecksTheRange && variable_number("NCCL_LOCAL_REGISTER") != 0) {
    return "an NCCL before 2.28 is loaded, and NCCL_LOCAL_REGISTER is not 0";
  }
  return std::nullopt;
}

// Without `may_open`, it neither waits for the dynamic loader nor learns NCCL's version.
Sign sign_of_file(const std::string& path, bool may_open) {
  const std::string name = path.substr(path.rfind('/') + 1);
  // Wheels and vendors add to a library's name, as in libucp-1a2b.so.0 and libmpi_cray.so.
  const std::string stem = name.substr(0, name.find_first_of(".-_"));
  if (std::ranges::count(kTransportStems, stem) != 0) return printable(name) + " is loaded";
  if (stem != "libnccl") return std::nullopt;
  if (!may_open) return sign_of_nccl_in_graphs();
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return std::nullopt;
  Sign sign = sign_of_nccl(reinterpret_cast<int (*)(int*)>(dlsym(library, "ncclGetVersion")));
  dlclose(library);
  return sign;
}

// A rank may load MPI long after its first allocation, as `import mpi4py` does.
Sign sign_of_launcher() {
  // Slurm counts the tasks of every job, but sets PMIX_RANK only where they can start MPI.
  const bool has_pmix = variable_text("PMIX_RANK") != nullptr;
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE",
                           has_pmix ? "SLURM_STEP_NUM_TASKS" : ""}) {
    if (variable_number(name) > 1) return std::string(name) + " shows several MPI ranks";
  }
  return std::nullopt;
}

Sign sign_of_files(bool may_open) {
  for (const std::string& path : loaded_files()) {
    if (Sign sign = sign_of_file(path, may_open)) return sign;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_transport() {
  if (Sign sign = sign_of_files(true)) return sign;
  if (Sign sign = sign_of_nccl(ncclGetVersion)) return sign;
  if (ucp_get_version != nullptr) return "UCX is linked into the program";
  if (&warmpool_redirect_uses_ipc != nullptr) return "redirected code calls cudaIpcGetMemHandle";
  // The Python package sets this. A variable reaches every copy of the library.
  if (const char* package = variable_text("_WARMPOOL_TRANSPORT")) {
    return "the Python package " + excerpt(package) + " is installed";
  }
  return sign_of_launcher();
}

void LateTransportWatch::look() {
  const unsigned long long loads = count_of_loads();
  if (loads_seen_.exchange(loads) == loads || warned_) return;
  // A library's constructor, which has the loader's lock, may be waiting for this thread.
  const Sign sign = sign_of_files(false);
  if (!sign || warned_.exchange(true)) return;
  log::write(LogLevel::warn,
             *sign +
                 ", but the pool had already chosen the mapped backing, whose blocks that library "
                 "may transfer wrongly\n  load it before the first allocation, or set "
                 "WARMPOOL_BACKING=whole");
}

}  // namespace warmpool
