#include "inspect/snapshot/published.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <atomic>

#include "formats/snapshot/published.hpp"
#include "stats/child.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;

constexpr int kCannotMount = 77;

// Its size and all its figures follow from `number`, so that a mixture of two shows.
Snapshot numbered(std::uint64_t number) {
  Snapshot snapshot;
  snapshot.reason = "published";
  snapshot.command = std::string(number % 7 * 3000, 'x');
  snapshot.pools.resize(2);
  for (PoolSnapshot& pool : snapshot.pools) pool.stats.allocations = number;
  return snapshot;
}

std::uint64_t number_in(const PublishedFile& file) {
  EXPECT_EQ(file.problem, "");
  const std::uint64_t number = file.snapshot.pools.at(0).stats.allocations;
  EXPECT_EQ(file.snapshot.pools.at(1).stats.allocations, number);
  EXPECT_EQ(file.snapshot.command, numbered(number).command);
  return number;
}

// Later mounts are this process's alone.
bool mount_privately(const std::string& folder, const char* options) {
  return unshare(CLONE_NEWNS) == 0 && mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) == 0 &&
         mount("tmpfs", folder.c_str(), "tmpfs", 0, options) == 0;
}

// A program's forked child, which outlives it. It ends when `hold`, a pipe, has no writer.
pid_t fork_heir(Publication& publication, const std::array<int, 2>& hold) {
  const pid_t heir = fork();
  if (heir != 0) return heir;
  publication.forget_in_child();
  close(hold[1]);
  char byte = 0;
  _exit(static_cast<int>(read(hold[0], &byte, 1)));
}

class Publishing : public testing::Test {
 protected:
  [[nodiscard]] std::size_t running() const { return read_published(folder).size(); }

  ScratchFolder scratch;
  std::string folder = scratch.path();
};

TEST_F(Publishing, AReaderSeesTheLatestFiguresUntilTheyAreWithdrawn) {
  Publication publication(folder);
  ASSERT_TRUE(publication.write(numbered(1)) && publication.write(numbered(2)));
  ASSERT_EQ(running(), 1U);
  EXPECT_EQ(read_published(folder)[0].pid, getpid());
  EXPECT_EQ(number_in(read_published(folder)[0]), 2U);
  publication.withdraw();
  EXPECT_FALSE(publication.write(numbered(3)));
  EXPECT_EQ(files_in(folder), 0);
}

TEST_F(Publishing, TwoCopiesInOneProcessKeepTheirOwnFiles) {
  Publication first(folder);
  Publication second(folder);
  ASSERT_TRUE(first.write(numbered(1)) && second.write(numbered(2)));
  EXPECT_EQ(running(), 2U);
  EXPECT_EQ(running(), 2U);
}

TEST_F(Publishing, TheModeAppliesWhateverTheUmask) {
  for (const auto& [mask, mode] :
       {std::pair{0U, kDefaultPublishMode}, {0777U, 0600U}, {077U, 0644U}}) {
    const mode_t before = umask(mask);
    Publication publication(folder, mode);
    EXPECT_TRUE(publication.write(numbered(1)));
    umask(before);
    EXPECT_EQ(fs::status(publication.path()).permissions(), static_cast<fs::perms>(mode));
  }
  EXPECT_EQ(kDefaultPublishMode, 0600U);
}

TEST_F(Publishing, LinksPipesAndOtherFilesInTheFolderAreLeftAlone) {
  Publication publication(folder);
  const fs::path precious = scratch.write("warmpool-notes.stats", "keep");
  fs::create_symlink(precious, draft_path(publication.path(), 1));
  fs::create_symlink(precious, publication.path());
  fs::create_symlink(precious, new_published_path(folder));
  ASSERT_EQ(mkfifo(new_published_path(folder).c_str(), 0600), 0);
  EXPECT_TRUE(publication.write(numbered(1)));
  EXPECT_EQ(running(), 1U);
  EXPECT_EQ(scratch.read("warmpool-notes.stats"), "keep");
  EXPECT_EQ(files_in(folder), 5);
}

TEST_F(Publishing, ARemovedFileOrAMissingFolderIsMendedByALaterWrite) {
  Publication publication(folder + "/later");
  EXPECT_FALSE(publication.write(numbered(1)));
  fs::create_directory(folder + "/later");
  EXPECT_TRUE(publication.write(numbered(2)));
  fs::remove(publication.path());
  EXPECT_TRUE(publication.write(numbered(3)));
  EXPECT_EQ(number_in(read_published(folder + "/later").at(0)), 3U);
}

TEST_F(Publishing, ALimitOnFileSizeRaisesNoSignal) {
  Child child([&] {
    const rlimit limit{8000, 8000};
    setrlimit(RLIMIT_FSIZE, &limit);
    Publication publication(folder);
    return publication.write(numbered(0)) && !publication.write(numbered(6)) ? 0 : 1;
  });
  EXPECT_EQ(child.wait(), 0);
}

TEST_F(Publishing, AFullFolderKeepsTheEarlierFigures) {
  Child child([&] {
    if (!mount_privately(folder, "size=16k")) return kCannotMount;
    Publication publication(folder);
    if (!publication.write(numbered(7)) || publication.write(numbered(6))) return 1;
    return number_in(read_published(folder).at(0)) == 7 && files_in(folder) == 1 ? 0 : 2;
  });
  const int status = child.wait();
  if (status == kCannotMount) GTEST_SKIP() << "it needs the right to mount";
  EXPECT_EQ(status, 0);
}

TEST_F(Publishing, AWriterThatIsStoppedOrKilledAnywhereLeavesWholeFiguresAndNoFiles) {
  for (int round = 0; round < 30; ++round) {
    Child writer([&] {
      Publication publication(folder);
      for (std::uint64_t i = 0; publication.write(numbered(i));) ++i;
      return 1;
    });
    ASSERT_TRUE(eventually([&] { return running() == 1; }));
    writer.stop();
    number_in(read_published(folder).at(0));
    ASSERT_EQ(writer.end(SIGKILL), 128 + SIGKILL);
    ASSERT_GE(files_in(folder), 1);
    EXPECT_TRUE(round % 2 == 0 ? running() == 0 : Publication(folder).write(numbered(1)));
    ASSERT_EQ(files_in(folder), 0);
  }
}

TEST_F(Publishing, ReadersThatSweepNeverMissARunningWriterOrSeeAMixture) {
  Publication publication(folder);
  ASSERT_TRUE(publication.write(numbered(0)));
  std::atomic<bool> done = false;
  const auto read = [&] {
    for (std::uint64_t last = 0; !done;) {
      const std::vector<PublishedFile> files = read_published(folder);
      ASSERT_EQ(files.size(), 1U);
      ASSERT_LE(last, number_in(files[0]));
      last = number_in(files[0]);
    }
  };
  const auto sweep = [&] {
    while (!done) sweep_published(folder);
  };
  const std::jthread reader(read);
  const std::jthread sweeper(sweep);
  int lost = 0;
  for (std::uint64_t i = 1; i <= 3000; ++i) {
    lost += publication.write(numbered(7 * i + i % 2)) && fs::exists(publication.path()) ? 0 : 1;
  }
  done = true;
  EXPECT_EQ(lost, 0);
}

TEST_F(Publishing, AForkedChildNeitherKeepsTheFileAliveNorRemovesIt) {
  std::array<int, 2> hold{};
  ASSERT_EQ(pipe(hold.data()), 0);
  Child parent([&]() -> int {
    Publication publication(folder);
    publication.write(numbered(1));
    Child([&] {
      publication.write(numbered(2));
      publication.withdraw();
      return 0;
    }).wait();
    fork_heir(publication, hold);
    (void)scratch.write("ready", "");
    wait_to_be_killed();
  });
  ASSERT_TRUE(eventually([&] { return fs::exists(folder + "/ready"); }));
  EXPECT_EQ(number_in(read_published(folder).at(0)), 1U);
  parent.end(SIGKILL);
  EXPECT_TRUE(eventually([&] { return running() == 0; }));
  for (const int end : hold) close(end);
}

TEST_F(Publishing, ClosingEveryDescriptorNeitherEndsItNorHarmsTheProgramsFiles) {
  Child child([&] {
    if (!mount_privately(folder, "")) return kCannotMount;
    Publication publication(folder);
    publication.write(numbered(1));
    for (int number = 0; number < 1024; ++number) close(number);
    if (is_abandoned(publication.path())) return 1;
    if (!publication.write(numbered(2)) || is_abandoned(publication.path())) return 2;
    return fcntl(STDOUT_FILENO, F_GETFD) < 0 ? 0 : 3;
  });
  const int status = child.wait();
  if (status == kCannotMount) GTEST_SKIP() << "it needs the right to mount";
  EXPECT_EQ(status, 0);
}

TEST_F(Publishing, AnotherProgramInTheSameProcessDoesNotCountAsIt) {
  Child child([&] {
    Publication publication(folder);
    publication.write(numbered(1));
    (void)scratch.write("ready", "");
    return execlp("sleep", "sleep", "100", nullptr);
  });
  ASSERT_TRUE(eventually([&] { return fs::exists(folder + "/ready"); }));
  EXPECT_TRUE(eventually([&] { return running() == 0; }));
  EXPECT_EQ(child.end(SIGKILL), 128 + SIGKILL);
}

TEST_F(Publishing, OnOverlayfsItsDescriptorIsNotInheritedOrMistakenForTheProgramsOwn) {
  Child child([&] {
    if (!mount_privately(folder, "") || chdir(folder.c_str()) != 0) return kCannotMount;
    for (const char* name : {"low", "high", "work", "all"}) fs::create_directory(name);
    if (mount("overlay", "all", "overlay", 0, "lowerdir=low,upperdir=high,workdir=work") != 0) {
      return kCannotMount;
    }
    std::array<int, 2> hold{};
    if (pipe(hold.data()) != 0) return 1;
    Child([&]() -> int {
      Publication killed("all");
      killed.write(numbered(1));
      fork_heir(killed, hold);
      _exit(0);
    }).wait();
    if (files_in("all") != 1 || !eventually([] { return read_published("all").empty(); })) return 2;

    Publication publication("all");
    if (!publication.write(numbered(1)) || read_published("all").size() != 1) return 3;
    for (int number = 3; number < 64; ++number) dup2(STDERR_FILENO, number);
    if (!publication.write(numbered(2)) || read_published("all").size() != 1) return 4;
    for (int number = 3; number < 64; ++number) {
      if (fcntl(number, F_GETFD) < 0) return 5;
    }
    return 0;
  });
  const int status = child.wait();
  if (status == kCannotMount) GTEST_SKIP() << "it needs the right to mount overlayfs";
  EXPECT_EQ(status, 0);
}

TEST_F(Publishing, AReaderNeedsNoRightToWrite) {
  Publication open(folder, 0444);
  Publication closed(folder, 0);
  ASSERT_TRUE(open.write(numbered(1)) && closed.write(numbered(2)));
  fs::copy_file(open.path(), new_published_path(folder));  // As a killed process leaves it.
  fs::permissions(folder, static_cast<fs::perms>(0555));
  Child reader([&] {
    if (!give_up_root()) return 1;
    const std::vector<PublishedFile> files = read_published(folder);
    const auto right = [&](const PublishedFile& file) {
      return file.path == open.path() ? number_in(file) == 1 : file.forbidden;
    };
    return files.size() == 2 && right(files[0]) && right(files[1]) ? 0 : 2;
  });
  EXPECT_EQ(reader.wait(), 0);
  fs::permissions(folder, fs::perms::owner_all);
}

}  // namespace
}  // namespace warmpool
