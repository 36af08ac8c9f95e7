#include "driver/driver.hpp"

#include <dlfcn.h>
#include <strings.h>

#include <cstdlib>
#include <memory>
#include <mutex>

#include "base/failure.hpp"
#include "base/layout.hpp"
#include "base/text.hpp"
#include "driver/unhooked.hpp"

namespace warmpool::driver {
namespace {

constexpr int kOldestVersion = 12000;
constexpr int kEdgeDataVersion = 12030;
constexpr int kRecordVersion = 12050;

template <CUresult Result, typename... Arguments>
CUresult refuse(Arguments... /*arguments*/) {
  return Result;
}

template <CUresult Result>
constexpr Api kRefusing = {
#define WARMPOOL_REFUSE(member, name, version) refuse<Result>,
    WARMPOOL_DRIVER_CALLS(WARMPOOL_REFUSE)
#undef WARMPOOL_REFUSE
};

struct Loaded {
  Api api{};
  Info info;
  void* library = nullptr;
  // The signatures of CUDA 12.3, whose `edges` are always null here.
  CUresult (*capture_info)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                           const CUgraphNode**, const void** edges, std::size_t*) = nullptr;
  CUresult (*dependencies)(CUgraphNode, CUgraphNode*, void* edges, std::size_t*) = nullptr;
};

std::mutex load_mutex;
// Never destroyed, since static destructors call in. Written before the state becomes `loaded`.
std::atomic<const Loaded*> the_driver = nullptr;

void refuse_all_calls() noexcept {
  current_api.store(process::forked() ? &kRefusing<CUDA_ERROR_NOT_INITIALIZED>
                                      : &kRefusing<CUDA_ERROR_DEINITIALIZED>,
                    std::memory_order_release);
}

std::string path_of(std::string choice) {
  if (choice.empty()) {
    const char* variable = std::getenv("WARMPOOL_DRIVER");  // NOLINT(concurrency-mt-unsafe)
    if (variable != nullptr) choice = variable;
  }
  if (choice.empty() || strcasecmp(choice.c_str(), "cuda") == 0) return "libcuda.so.1";
  if (strcasecmp(choice.c_str(), "sim") != 0) return choice;
  if (const auto found = find_companion(kSimulatedDriver)) return *found;
  fail(Code::insufficient_driver, "cannot find the simulated driver, " +
                                      describe_search(kSimulatedDriver) +
                                      "\n  set WARMPOOL_DRIVER to its path");
}

template <typename Function>
Function symbol(void* library, const char* name) {
  return reinterpret_cast<Function>(dlsym(library, name));
}

void check_version(Loaded& driver) {
  const auto get_version =
      symbol<PFN_cuDriverGetVersion_v2020>(driver.library, "cuDriverGetVersion");
  if (get_version == nullptr) {
    fail(Code::insufficient_driver, driver.info.path + " is not a CUDA driver");
  }
  int& version = driver.info.version;
  if (get_version(&version) != CUDA_SUCCESS) {
    fail(Code::insufficient_driver, driver.info.path +
                                        " does not work; it may be the toolkit's link-time stub\n"
                                        "  take the stubs folder off LD_LIBRARY_PATH");
  }
  if (version < kOldestVersion) {
    fail(Code::insufficient_driver,
         formatted("the driver is too old: it serves CUDA {}.{}, and 12.0 is needed\n  install "
                   "NVIDIA's driver 525 or later",
                   version / 1000, version % 1000 / 10));
  }
}

// A node behind a programmatic edge may start before its parent ends. The older signatures give
// such an edge as a plain one, and only the newer ones fail with CUDA_ERROR_LOSSY_QUERY.
CUresult strict_capture_info(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                             CUgraph* graph, const CUgraphNode** nodes, std::size_t* count) {
  return the_driver.load(std::memory_order_acquire)
      ->capture_info(stream, status, id, graph, nodes, nullptr, count);
}

CUresult strict_dependencies(CUgraphNode node, CUgraphNode* parents, std::size_t* count) {
  return the_driver.load(std::memory_order_acquire)->dependencies(node, parents, nullptr, count);
}

void resolve_calls(Loaded& driver) {
  using Get = PFN_cuGetProcAddress_v12000;
  Get get = symbol<Get>(driver.library, kUnhookedGetProcAddress);
  if (get == nullptr) get = symbol<Get>(driver.library, "cuGetProcAddress_v2");
  const auto resolve = [&](const char* name) {
    void* call = nullptr;
    if (get == nullptr ||
        get(name, &call, kOldestVersion, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr) !=
            CUDA_SUCCESS ||
        call == nullptr) {
      fail(Code::insufficient_driver,
           driver.info.path + " lacks " + name + "\n  install NVIDIA's driver 525 or later");
    }
    return call;
  };
#define WARMPOOL_RESOLVE(member, name, version) \
  driver.api.member = reinterpret_cast<PFN_##name##_v##version>(resolve(#name));
  WARMPOOL_DRIVER_CALLS(WARMPOOL_RESOLVE)
#undef WARMPOOL_RESOLVE
  const auto resolve_newer = [&]<typename Function>(const char* name, int version, Function& into) {
    void* call = nullptr;
    if (driver.info.version >= version &&
        get(name, &call, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr) == CUDA_SUCCESS) {
      into = reinterpret_cast<Function>(call);
    }
    return into != nullptr;
  };
  resolve_newer("cuCtxRecordEvent", kRecordVersion, driver.api.ctx_record_event);
  if (resolve_newer("cuStreamGetCaptureInfo", kEdgeDataVersion, driver.capture_info))
    driver.api.stream_get_capture_info = strict_capture_info;
  if (resolve_newer("cuGraphNodeGetDependencies", kEdgeDataVersion, driver.dependencies))
    driver.api.node_get_dependencies = strict_dependencies;
}

void initialise(Loaded& driver) {
  CUresult result = driver.api.init(0);
  if (result == CUDA_SUCCESS) result = driver.api.device_get_count(&driver.info.devices);
  if (result == CUDA_SUCCESS) return;
  const char* meaning = "unknown error";
  driver.api.get_error_string(result, &meaning);
  fail(static_cast<Code>(result),
       formatted("cannot start CUDA: {} (error {})\n  check nvidia-smi and CUDA_VISIBLE_DEVICES",
                 meaning != nullptr ? meaning : "unknown error", static_cast<int>(result)));
}

Loaded open(const std::string& path) {
  Loaded driver;
  driver.info.path = path;
  driver.library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (driver.library == nullptr) {
    const std::string reason = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc
    fail(Code::insufficient_driver,
         "no CUDA driver: " + reason +
             "\n  install NVIDIA's driver, or set WARMPOOL_DRIVER=sim for the simulated one");
  }
  driver.info.simulated = dlsym(driver.library, "warmpool_sim_present") != nullptr;
  check_version(driver);
  resolve_calls(driver);
  initialise(driver);
  return driver;
}

void require_same(const Loaded& driver, const std::string& choice) {
  if (choice.empty()) return;
  const std::string path = path_of(choice);
  if (path == driver.info.path) return;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (library != nullptr) dlclose(library);
  if (library != driver.library) {
    fail(Code::invalid_value,
         "cannot use the driver " + path + ": this process already uses " + driver.info.path);
  }
}

const Loaded& load_once(const std::string& choice) {
  // With no lock of ours held: opening needs the dynamic loader's, whose holder may be a
  // constructor that allocates. Threads that race open the same library.
  process::begin_starting_cuda();
  std::unique_ptr<const Loaded> opened;
  try {
    opened = std::make_unique<const Loaded>(open(path_of(choice)));
  } catch (...) {
    process::cancel_starting_cuda();
    throw;
  }
  const std::lock_guard lock(load_mutex);
  if (const Loaded* driver = the_driver.load(std::memory_order_acquire)) return *driver;
  const Loaded* const driver = opened.release();
  current_api.store(&driver->api, std::memory_order_release);
  the_driver.store(driver, std::memory_order_release);
  process::finish_starting_cuda(refuse_all_calls);
  return *driver;
}

}  // namespace

constinit std::atomic<const Api*> current_api = &kRefusing<CUDA_ERROR_NOT_INITIALIZED>;

const Info& load(const std::string& choice) {
  if (process::cuda_is_gone()) process::throw_cuda_is_gone();
  const Loaded* driver = the_driver.load(std::memory_order_acquire);
  if (driver == nullptr) driver = &load_once(choice);
  require_same(*driver, choice);
  return driver->info;
}

const Info* loaded() noexcept {
  const Loaded* driver = the_driver.load(std::memory_order_acquire);
  return driver != nullptr ? &driver->info : nullptr;
}

std::optional<int> peek_current_device(const std::string& choice) {
  PFN_cuCtxGetDevice_v2000 get_device = api().ctx_get_device;
  if (loaded() == nullptr && !process::cuda_is_gone()) {
    void* library = dlopen(path_of(choice).c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (library == nullptr) return std::nullopt;
    get_device = symbol<PFN_cuCtxGetDevice_v2000>(library, "cuCtxGetDevice");
  }
  CUdevice device = 0;
  if (get_device == nullptr || get_device(&device) != CUDA_SUCCESS) return std::nullopt;
  return device;
}

}  // namespace warmpool::driver
