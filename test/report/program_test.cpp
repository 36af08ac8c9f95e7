// Reports on a real program, which is optimised and has debug information.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <array>
#include <filesystem>
#include <thread>

#include "base/files.hpp"
#include "base/units.hpp"
#include "process/child_process.hpp"
#include "tools/command.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool::report {
namespace {

class ReportOnProgram : public testing::Test {
 protected:
  void SetUp() override {
    // The name needs quoting in a shell.
    program_ = folder_.path() / "it's $(a) server";
    std::filesystem::copy_file(WARMPOOL_LEAKY_SERVER, program_);
    ASSERT_EQ(pipe2(input_.data(), O_CLOEXEC), 0);
    server_.emplace(Launch{
        {program_, "3", "0"},
        environment_with({"WARMPOOL_DRIVER=sim", "WARMPOOL_STACKS=on", "WARMPOOL_RECORD=" + trace(),
                          "WARMPOOL_PUBLISH_FOLDER=" + folder_.path().string()},
                         {"WARMPOOL_"}),
        {{input_[0], STDIN_FILENO}}});
    close(input_[0]);
  }
  void TearDown() override { end_server(); }

  void end_server() {
    if (server_->pid() == 0) return;
    close(input_[1]);
    EXPECT_EQ(server_->wait(), 0);
  }

  [[nodiscard]] std::string trace() const { return folder_.path() / "app.trace"; }

  // Returns the pool, or null.
  [[nodiscard]] nlohmann::json report(const std::string& input) const {
    const Outcome outcome = run_command(
        {"report", input, "--json", "--replay-seconds", "0", "--publish-folder", folder_.path()});
    if (outcome.status != 0) return {};
    return nlohmann::json::parse(outcome.out)["pools"][0];
  }

  // Returns the first frame of the cache's call site, or null.
  static nlohmann::json frame_of_cache(nlohmann::json pool) {
    for (nlohmann::json& site : pool["call_sites"]) {
      if (site["holder"] == "kv-cache") return site["stack"][0];
    }
    return {};
  }

  static nlohmann::json the_leaking_line() {
    const std::string source = read_file(WARMPOOL_LEAKY_SOURCE, kMiB);
    const auto line = 1 + std::ranges::count(source.substr(0, source.find("// The leak.")), '\n');
    return {{"function", "server::Cache::append"},
            {"place", WARMPOOL_LEAKY_SOURCE ":" + std::to_string(line)}};
  }

  ScratchFolder folder_;
  std::string program_;
  std::array<int, 2> input_{};
  std::optional<ChildProcess> server_;
};

TEST_F(ReportOnProgram, ACallSiteIsTheUsersInlinedFunctionWithItsFileAndLine) {
  end_server();
  EXPECT_EQ(frame_of_cache(report(trace())), the_leaking_line());
}

TEST_F(ReportOnProgram, AnotherBuildAtTheProgramsPathGivesNoLines) {
  end_server();
  std::string bytes = read_file(program_, kGiB);
  // The header of the note that has the build's ID ends so.
  const std::size_t note = bytes.find(std::string("\x03\0\0\0GNU\0", 8));
  if (note == std::string::npos) GTEST_SKIP() << "the linker wrote no build ID";
  bytes[note + 8] ^= 1;
  replace_file(program_, bytes);
  EXPECT_THAT(std::string(frame_of_cache(report(trace()))["place"]),
              testing::StartsWith("it's $(a) server+0x"));
}

TEST_F(ReportOnProgram, ARunningProcessIsReportedByItsPidWithItsGpusIdentity) {
  nlohmann::json pool;
  for (int look = 0; look < 600 && frame_of_cache(pool).is_null(); ++look) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    pool = report(std::to_string(server_->pid()));
  }
  EXPECT_EQ(frame_of_cache(pool), the_leaking_line());
  EXPECT_EQ(pool["holders"][0]["holder"], "weights");
  EXPECT_THAT(std::string(pool["device_uuid"]), testing::StartsWith("GPU-"));
  end_server();
  EXPECT_EQ(report(trace())["device_uuid"], pool["device_uuid"]);
  EXPECT_EQ(report(trace())["device_bus_id"], pool["device_bus_id"]);
}

}  // namespace
}  // namespace warmpool::report
