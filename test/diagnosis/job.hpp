#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "process/child_process.hpp"
#include "share/descriptor.hpp"
#include "tools/command.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {

// Runs job.cpp, and keeps the trace and the snapshot of its last run.
class JobTest : public testing::Test {
 protected:
  using Words = std::vector<std::string>;

  // Gives the error, or nothing if the job succeeds. A later variable replaces an earlier one.
  std::string run_job(Words words, const Words& variables = {}) {
    std::filesystem::remove(trace);
    std::filesystem::remove(snapshot);
    words.insert(words.begin(), WARMPOOL_JOB);
    Words all(variables.rbegin(), variables.rend());
    all.insert(all.end(), {"WARMPOOL_DRIVER=sim", "WARMPOOL_SIM_DEVICE_BYTES=17179869184",
                           "WARMPOOL_PUBLISH=off", "WARMPOOL_RECORD=" + trace,
                           "WARMPOOL_SNAPSHOT_ON_OOM=" + snapshot});
    const share::Descriptor out(
        open((folder.path() / "out").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    const int status =
        ChildProcess(Launch{.words = words,
                            .environment = environment_with(all, {"WARMPOOL_", "CUDA_VISIBLE"}),
                            .descriptors = {{out.get(), STDOUT_FILENO}}})
            .wait();
    std::string error = folder.read("out");
    EXPECT_EQ(status, error.empty() ? 0 : 1) << error;
    return error;
  }

  ScratchFolder folder;
  const std::string trace = folder.path() / "job.trace";
  const std::string snapshot = folder.path() / "oom.json";
};

}  // namespace warmpool
