#include "memory/host.hpp"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <memory>
#include <vector>

#include "base/control_groups.hpp"
#include "base/process/threads.hpp"
#include "heap/size_class.hpp"

namespace warmpool::host {
namespace {

// The kernel zeroes each page as it is first written, and more threads than this do it no faster.
constexpr Bytes kMostTouchers = 8;
constexpr Bytes kWorthAThread = 4 * kMiB;

constinit std::atomic<bool> shared_with_children = false;  // It guards no data.

struct CloseFile {
  void operator()(std::FILE* file) const noexcept { static_cast<void>(std::fclose(file)); }
};

// The number after `label` at the start of a line.
std::optional<long long> scan(const char* path, std::string_view label) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path, "re"));
  std::array<char, 256> line{};
  while (file && std::fgets(line.data(), line.size(), file.get()) != nullptr) {
    const std::string_view text(line.data());
    if (!text.starts_with(label)) continue;
    const std::string_view rest =
        text.substr(std::min(text.find_first_not_of(' ', label.size()), text.size()));
    long long value = 0;
    if (std::from_chars(rest.data(), rest.data() + rest.size(), value).ec == std::errc())
      return value;
  }
  return std::nullopt;
}

void* map_nothing(void* where, Bytes size, int flags) noexcept {
  return mmap(where, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

// A policy that the user has set, as with numactl, comes first.
void prefer_node(Extent part, int node) noexcept {
  constexpr int kBits = 64;
  std::array<unsigned long, 16> nodes{};
  int policy = MPOL_DEFAULT;
  if (node >= kBits * static_cast<int>(nodes.size()) ||
      syscall(SYS_get_mempolicy, &policy, nullptr, 0, nullptr, 0) != 0 || policy != MPOL_DEFAULT) {
    return;
  }
  nodes.at(static_cast<std::size_t>(node / kBits)) = 1UL << (node % kBits);
  syscall(SYS_mbind, pointer_to(part.begin), part.size, MPOL_PREFERRED, nodes.data(),
          kBits * nodes.size() + 1, 0);
}

void touch(Extent part) noexcept {
  std::atomic<Bytes> next = 0;  // Relaxed would do: joining orders the writes.
  const auto work = [&, page = page_size()] {
    auto* const bytes = static_cast<volatile char*>(pointer_to(part.begin));
    for (Bytes begin = 0; (begin = next.fetch_add(kTract)) < part.size;) {
      for (Bytes at = begin; at < std::min(begin + kTract, part.size); at += page) bytes[at] = 0;
    }
  };
  const Bytes threads =
      std::min({kMostTouchers, part.size / kWorthAThread, Bytes{process::usable_cores()}});
  std::vector<std::thread> helpers;
  try {
    helpers.reserve(threads);
    while (helpers.size() + 1 < threads) {
      helpers.push_back(process::start_background_thread("warmpool-pin", work));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  work();
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace

Bytes page_size() noexcept { return static_cast<Bytes>(sysconf(_SC_PAGESIZE)); }

Bytes total_bytes() noexcept {
  static const Bytes total = std::min(static_cast<Bytes>(sysconf(_SC_PHYS_PAGES)) * page_size(),
                                      control_groups::memory_limit().value_or(~Bytes{0}));
  return total;
}

Bytes available_bytes() {
  const std::optional<long long> kib = scan("/proc/meminfo", "MemAvailable:");
  const Bytes available = kib ? static_cast<Bytes>(*kib) * kKiB : total_bytes();
  static const bool is_confined = control_groups::memory_left().has_value();
  return is_confined ? std::min(available, control_groups::memory_left().value_or(available))
                     : available;
}

std::optional<int> node_of(const driver::Context& context) {
  std::array<char, 96> path{};
  static_cast<void>(
      std::snprintf(path.data(), path.size(), "/sys/bus/pci/devices/%04x:%02x:%02x.0/numa_node",
                    static_cast<unsigned>(context.attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)),
                    static_cast<unsigned>(context.attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)),
                    static_cast<unsigned>(context.attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID))));
  const long long node = scan(path.data(), "").value_or(-1);
  return node >= 0 ? std::optional(static_cast<int>(node)) : std::nullopt;
}

Extent reserve(Bytes size) noexcept {
  void* const memory = map_nothing(nullptr, size, 0);
  return memory != MAP_FAILED ? Extent{address_of(memory), size} : Extent{};
}

void unreserve(Extent addresses) noexcept { munmap(pointer_to(addresses.begin), addresses.size); }

void share_with_children() noexcept { shared_with_children = true; }

bool is_shared_with_children() noexcept { return shared_with_children; }

bool set_inherited(Extent pages, bool inherited) noexcept {
  return madvise(pointer_to(pages.begin), pages.size, inherited ? MADV_DOFORK : MADV_DONTFORK) == 0;
}

bool populate(Extent part, bool shared, std::optional<int> node) noexcept {
  void* const memory = pointer_to(part.begin);
  constexpr int kUsable = PROT_READ | PROT_WRITE;
  const bool mapped = shared ? mmap(memory, part.size, kUsable,
                                    MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == memory
                             : mprotect(memory, part.size, kUsable) == 0;
  if (!mapped || !set_inherited(part, false)) return false;
  madvise(memory, part.size, MADV_HUGEPAGE);
  if (node) prefer_node(part, *node);
  touch(part);
  return true;
}

void depopulate(Extent part) noexcept { map_nothing(pointer_to(part.begin), part.size, MAP_FIXED); }

}  // namespace warmpool::host
