// Programs whose subject is the life of the process or of its context.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <future>

#include "kernels.hpp"
#include "program.hpp"

namespace warmpool::gpu {
namespace {

void use_blocks(const std::string& what, unsigned seed) {
  std::uint64_t hash = 0;
  for (const std::size_t bytes : {4 * kKiB, 10 * kMiB, 4 * kKiB, 10 * kMiB}) {
    char* const device = device_block(bytes);
    char* const pinned = pinned_block(bytes);
    fill(device, bytes, seed++);
    CUDA_OK(cudaMemcpy(pinned, device, bytes, cudaMemcpyDeviceToHost));
    hash += hash_of(pinned, bytes);
    CUDA_OK(cudaFree(device));
    CUDA_OK(cudaFreeHost(pinned));
  }
  say(what, hash);
}

struct FreedLate {
  ~FreedLate() {
    if (name == nullptr) return;
    say(std::string(name) + ", cudaFree", cudaGetErrorName(cudaFree(device)));
    say(std::string(name) + ", cudaFreeHost", cudaGetErrorName(cudaFreeHost(pinned)));
  }

  void acquire(const char* as) {
    name = as;
    device = device_block(10 * kMiB);
    pinned = pinned_block(kMiB);
  }

  const char* name = nullptr;
  void* device = nullptr;
  void* pinned = nullptr;
};

// Made before CUDA starts, so destroyed after it has shut down.
FreedLate after_the_driver;
thread_local FreedLate at_thread_exit;

void free_at_exit(const Arguments& /*arguments*/) {
  CUDA_OK(cudaFree(nullptr));
  // Made after CUDA has started but before any pool has, so destroyed between the two.
  static FreedLate after_the_pool;
  after_the_pool.acquire("a static from before the first block");
  std::async(std::launch::async, [] { at_thread_exit.acquire("another thread's local"); }).get();
  at_thread_exit.acquire("the main thread's local");
  after_the_driver.acquire("a global");
  static FreedLate before_the_pool;
  before_the_pool.acquire("a static from after the first block");
  use_blocks("before the exit", 1);
}

// Returns the wait status.
template <typename Work>
unsigned in_child(Work work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(5);
    work();
    _exit(0);
  }
  int status = 0;
  require(child > 0 && waitpid(child, &status, 0) == child, "a child can be forked");
  return static_cast<unsigned>(status);
}

void forks(const Arguments& /*arguments*/) {
  char* const device = device_block(kMiB);
  char* const pinned = pinned_block(kMiB);
  std::memset(pinned, 1, kMiB);
  say("the wait status of a child that frees", in_child([&] {
        void* block = nullptr;
        SHOW(cudaFree(device));
        SHOW(cudaFreeHost(pinned));
        SHOW(cudaMalloc(&block, kMiB));
        std::exit(0);
      }));
  say_at_least("a child can read pinned memory",
               in_child([&] { _exit(pinned[kMiB / 2] == 1 ? 0 : 1); }) == 0);

  std::atomic<bool> done = false;
  auto busy = std::async(std::launch::async, [&] {
    for (std::size_t round = 0; !done; ++round) {
      CUDA_OK(cudaFree(device_block((1 + round * 37 % 128) * kMiB)));
    }
  });
  // These call nothing: the thread may have held one of the runtime's own locks.
  unsigned statuses = 0;
  for (int round = 0; round < 8; ++round) statuses |= in_child([] {});
  done = true;
  busy.get();
  say("the wait statuses of children beside a busy thread", statuses);

  // If a fork had made these pages copy-on-write, the device would still see the old ones.
  std::memset(pinned, 2, kMiB);
  CUDA_OK(cudaMemcpy(device, pinned, kMiB, cudaMemcpyHostToDevice));
  say("the parent's blocks", hash_on_device(device, kMiB));
  use_blocks("the parent goes on", 1);
}

// It starts again with no device visible, and reveals them only once it is loaded.
void late_devices(const Arguments& arguments) {
  constexpr const char* kVariable = "CUDA_VISIBLE_DEVICES";
  if (arguments.empty()) {
    const std::string visible = std::getenv(kVariable) != nullptr ? std::getenv(kVariable) : "0";
    setenv(kVariable, "-1", 1);
    become({"late-devices", visible});
  }
  setenv(kVariable, arguments[0].c_str(), 1);
  use_blocks("on a device revealed late", 1);
}

void resets(const Arguments& /*arguments*/) {
  use_blocks("before any reset", 1);
  const std::size_t free_before = device_memory().free;
  for (unsigned phase = 0; phase < 2; ++phase) {
    // The reset destroys this stream.
    cudaStream_t stream = make_stream().release();
    char* const device = device_block(2 * kGiB);
    char* const pinned = pinned_block(kMiB);
    CUDA_OK(cudaFree(device_block(kGiB)));
    CUDA_OK(cudaFreeAsync(device_block(kGiB / 2), stream));
    SHOW(cudaDeviceReset());
    show("cudaFree of an old block", cudaFree(device));
    show("cudaFreeHost of an old block", cudaFreeHost(pinned));
    use_blocks("after a reset", phase);
    say("the old memory is back", device_memory().free + 256 * kMiB >= free_before);
  }
  // Many programs end like this.
  SHOW(cudaDeviceReset());
}

const Program kLifetimePrograms[] = {{"free-at-exit", free_at_exit},
                                     {"forks", forks},
                                     {"late-devices", late_devices},
                                     {"resets", resets}};

}  // namespace
}  // namespace warmpool::gpu
