#include "tools/command.hpp"

#include <fcntl.h>

#include "process/child_process.hpp"
#include "share/descriptor.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {

Outcome run_command(const std::vector<std::string>& arguments,
                    const std::vector<std::string>& variables) {
  std::vector<std::string> line{WARMPOOL_COMMAND};
  line.insert(line.end(), arguments.begin(), arguments.end());
  const ScratchFolder folder;
  const auto create = [&](const char* name) {
    return share::Descriptor(
        open((folder.path() / name).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  };
  const share::Descriptor out = create("out");
  const share::Descriptor err = create("err");
  ChildProcess child(
      Launch{.words = line,
             .environment = environment_with(variables, {"WARMPOOL_", "CUDA_VISIBLE_DEVICES="}),
             .descriptors = {{out.get(), STDOUT_FILENO}, {err.get(), STDERR_FILENO}}});
  return {child.wait(), folder.read("out"), folder.read("err")};
}

}  // namespace warmpool
