// A libFuzzer target for the trace readers. docs/testing.md says how to run it.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "base/printable.hpp"
#include "formats/trace/trace.hpp"
#include "trace/consistent.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const int file = memfd_create("trace", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes, size, 0) < 0) std::abort();
  try {
    const std::string path = "/proc/self/fd/" + std::to_string(file);
    if (!warmpool::is_consistent(warmpool::read_recording(path))) std::abort();
  } catch (const warmpool::TraceError& error) {
    if (warmpool::printable(error.what()) != error.what()) std::abort();
  }
  return 0;
}
