// Where the log goes, whatever the program does to its descriptors.
#include "base/log.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class LogFile : public testing::Test {
 protected:
  ~LogFile() override { log::set_file(""); }

  // Says what the line left on stderr.
  static std::string write_line() {
    testing::internal::CaptureStderr();
    log::write(LogLevel::error, "a line");
    return testing::internal::GetCapturedStderr();
  }

  [[nodiscard]] int open_pipe() const {
    EXPECT_EQ(mkfifo(path.c_str(), 0600), 0);
    return open(path.c_str(), O_RDONLY | O_NONBLOCK);
  }

  [[nodiscard]] std::vector<int> descriptors_of_the_log() const {
    std::vector<int> found;
    for (const fs::directory_entry& open_file : fs::directory_iterator("/proc/self/fd")) {
      std::error_code ignored;
      if (fs::read_symlink(open_file, ignored) == fs::canonical(path)) {
        found.push_back(std::stoi(open_file.path().filename()));
      }
    }
    return found;
  }

  void give_to_the_program(int descriptor) const {
    const int own = open(folder.write("own", "").c_str(), O_WRONLY);
    dup2(own, descriptor);
    close(own);
  }

  const ScratchFolder folder;
  const std::string path = folder.path() / "log";
};

TEST_F(LogFile, KeepsNoDescriptorThatTheProgramCouldReuse) {
  log::set_file(path);
  EXPECT_EQ(write_line(), "");
  EXPECT_THAT(folder.read("log"), testing::EndsWith("] error: a line\n"));
  EXPECT_THAT(descriptors_of_the_log(), testing::IsEmpty());
}

TEST_F(LogFile, ItsFolderIsMadeAndStderrStandsInOnceThatIsGone) {
  log::set_file(folder.path() / "new/log");
  EXPECT_EQ(write_line(), "");
  fs::remove_all(folder.path() / "new");
  EXPECT_EQ(write_line(), "warmpool error: a line\n");
}

TEST_F(LogFile, ADescriptorMeansTheFileThatItHadAtTheStart) {
  const int given = open(folder.write("log", "").c_str(), O_WRONLY);
  log::set_file("/dev/fd/" + std::to_string(given));
  give_to_the_program(given);
  EXPECT_EQ(write_line(), "");
  close(given);
  EXPECT_EQ(folder.read("own"), "");
  EXPECT_THAT(folder.read("log"), HasSubstr("a line"));
}

TEST_F(LogFile, APipesReaderSeesNoEndAndMayLeave) {
  const int reader = open_pipe();
  log::set_file(path);
  EXPECT_EQ(write_line(), "");
  std::array<char, 200> text{};
  EXPECT_GT(read(reader, text.data(), text.size() - 1), 0);
  EXPECT_THAT(text.data(), HasSubstr("a line"));
  ASSERT_EQ(read(reader, text.data(), 1), -1) << "0 is the end, at which cat would leave";
  close(reader);
  EXPECT_THAT(write_line(), HasSubstr("a line"));
}

TEST_F(LogFile, APipesDescriptorIsLeftToAProgramThatReusesIt) {
  const int reader = open_pipe();
  log::set_file(path);
  close(reader);
  const std::vector<int> kept = descriptors_of_the_log();
  ASSERT_EQ(kept.size(), 1U);
  give_to_the_program(kept[0]);
  EXPECT_THAT(write_line(), HasSubstr("a line"));
  log::set_file("");
  EXPECT_EQ(close(kept[0]), 0);
  EXPECT_EQ(folder.read("own"), "");
}

}  // namespace
}  // namespace warmpool
