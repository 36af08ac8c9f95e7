#include <unistd.h>

#include <cstdio>
#include <map>

#include "gpu/child/programs.hpp"

int main(int argc, char** argv) {
  using namespace warmpool::gpu;
  const std::map<std::string, void (*)(const Arguments&)> programs{
      {"free-at-exit", free_at_exit},
      {"fork", fork_beside_a_busy_thread},
      {"reveal", reveal_devices_late},
      {"reset", reset_between_phases},
      {"reset-while-publishing", reset_while_publishing},
      {"fault", fault_the_device},
      {"import", import_blocks},
      {"correct", use_correctly},
      {"overrun", overrun},
      {"use-after-free", use_after_free},
      {"leak", leak},
      {"pinned-reset", reset_with_pinned_blocks},
      {"pinned-shared", share_pinned_blocks_with_a_child},
      {"pinned-fork", fork_with_a_pinned_block},
  };
  if (argc < 2 || !programs.contains(argv[1])) {
    std::fputs("usage: gpu_child PROGRAM [ARGUMENT...]\n", stderr);
    return 2;
  }
  alarm(30);  // A hang ends as a signal.
  try {
    programs.at(argv[1])({argv + 2, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
