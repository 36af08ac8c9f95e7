#include "gpu/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "process/child_process.hpp"
#include "share/descriptor.hpp"

namespace warmpool::gpu {
namespace {

constexpr int kPatienceMilliseconds = 60'000;

// False if the writer fell silent without closing its end.
bool read_to_end(int descriptor, std::string& output) {
  std::array<char, 4096> chunk{};
  for (pollfd watch{descriptor, POLLIN, 0};;) {
    const int ready = poll(&watch, 1, kPatienceMilliseconds);
    if (ready < 0 && errno == EINTR) continue;
    if (ready <= 0) return false;
    const ssize_t count = read(descriptor, chunk.data(), chunk.size());
    if (count <= 0) return true;
    output.append(chunk.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace

Ending run_child(const Words& arguments, const Words& variables, const Words& launcher) {
  Words line = launcher;
  line.emplace_back(WARMPOOL_GPU_CHILD);
  line.insert(line.end(), arguments.begin(), arguments.end());
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  const share::Descriptor reader(ends[0]);
  share::Descriptor writer(ends[1]);
  ChildProcess child(
      Launch{.words = line,
             .environment = environment_with(variables, {"WARMPOOL_"}),
             .descriptors = {{writer.get(), STDOUT_FILENO}, {writer.get(), STDERR_FILENO}}});
  writer = share::Descriptor();

  Ending ending;
  ending.status = read_to_end(reader.get(), ending.output) ? child.wait() : child.end(SIGKILL);
  return ending;
}

}  // namespace warmpool::gpu
