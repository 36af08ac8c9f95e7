#include "warm/profile.hpp"

#include <sys/stat.h>

#include <random>

#include "base/files.hpp"
#include "pool/fixture.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::AllOf;

std::string sample() { return read_file(SAMPLES "profile-v1.json", kMiB); }

std::string with(std::string text, const std::string& old, const std::string& replacement) {
  return text.replace(text.find(old), old.size(), replacement);
}

class Profiles : public BackingTest {
 protected:
  Profiles() {
    settings.log_level = LogLevel::warn;
    settings.log_file = folder.path() / "log";
  }

  WarmUpReport warm_up_from(const std::string& file) {
    WarmUp plan;
    plan.profile = file;
    return pool().warm_up(plan);
  }

  void run_the_program() {
    for (int round = 0; round < 3; ++round) {
      std::vector<void*> device;
      std::vector<void*> pinned;
      std::vector<void*> managed;
      for (const Bytes bytes : {kSizes[0], kSizes[1], kSizes[2], 5 * kMiB, 5 * kMiB, 17 * kMiB}) {
        device.push_back(busy_block(bytes, stream));
        pinned.push_back(busy_pinned_block(bytes, stream, bytes == 17 * kMiB ? 4 : 0));
        managed.push_back(pool().allocate_managed(bytes));
      }
      for (void* block : device) pool().deallocate(block, stream);
      for (void* block : pinned) pool().deallocate_pinned(block);
      for (void* block : managed) pool().deallocate_managed(block);
    }
  }

  std::uint64_t growth() {
    return pool().stats().driver_allocations_since_warm_up +
           pool().pinned_stats().driver_allocations_since_warm_up +
           pool().managed_stats().driver_allocations_since_warm_up;
  }

  ScratchFolder folder;
  const std::string path = folder.path() / "my app.profile";
};
ON_BOTH_BACKINGS(Profiles);

TEST_P(Profiles, TheNextRunNeverGrows) {
  run_the_program();
  pool().trim();
  pool().save_profile(path);
  boot({});
  EXPECT_TRUE(warm_up_from(path).used_profile);
  run_the_program();
  EXPECT_EQ(growth(), 0U);
}

TEST_P(Profiles, TheSettingsLoadAndSaveOneFileAndItDoesNotCreepUp) {
  settings.warm_up = settings.save_profile = path;
  run_the_program();
  EXPECT_GT(growth(), 0U);
  boot({});
  const Profile first = read_profile(path);
  for (int run = 0; run < 3; ++run) {
    run_the_program();
    EXPECT_EQ(growth(), 0U);
    boot({});
  }
  pool();  // A pool that is never used leaves the file alone.
  destroy_pool();
  EXPECT_EQ(read_profile(path).needs[kDeviceRow].bytes, first.needs[kDeviceRow].bytes);
  EXPECT_EQ(read_profile(path).needs[kPinnedRow].bytes, first.needs[kPinnedRow].bytes);
}

TEST_P(Profiles, TheSampleOfVersion1OpensWholeAlsoAsEditorsSaveIt) {
  std::string crlf;
  for (const char letter : sample()) crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
  for (const std::string& text :
       {sample(), "\xEF\xBB\xBF" + crlf, "// tuned\n" + sample(),
        with(sample(), "33554432", "3.3554432e7"), with(sample(), "{", R"({"note": [1],)")}) {
    boot({});
    EXPECT_TRUE(warm_up_from(folder.write("p.json", text)).used_profile);
    // Each kind has memory for the small zones on top.
    EXPECT_EQ(pool().stats().reserved_bytes, is_mapped() ? (64 + 8) * kMiB : 30 * kMiB);
    EXPECT_EQ(pool().pinned_stats().reserved_bytes, (32 + 6 + 4 + 10) * kMiB);
    EXPECT_EQ(sim::resources().streams, 2U + 3U);
  }
  Profile profile = read_profile(SAMPLES "profile-v1.json");
  profile.needs[kManagedRow] = {6 * kMiB, {{3 * kMiB, 2}}, 4};
  write_profile(path, profile);
  EXPECT_EQ(read_file(path, kMiB), read_file(SAMPLES "profile-v2.json", kMiB));
}

TEST_P(Profiles, APlansSizeIsReservedOrAWarningSaysWhyNot) {
  pool().warm_up({256 * kMiB});
  const bool is_whole = pool().backing() == Backing::whole;
  EXPECT_EQ(pool().stats().reserved_bytes < 256 * kMiB, is_whole);
  EXPECT_EQ(folder.read("log").find("cannot warm up by a size") != std::string::npos, is_whole);
}

TEST_P(Profiles, TheSettingMayBeASizeWhereBlocksAreSplit) {
  settings.warm_up = "256MiB";
  pool().deallocate(pool().allocate(kMiB));
  if (pool().backing() == Backing::whole) {
    EXPECT_THAT(folder.read("log"), testing::HasSubstr("cannot warm up by a size"));
    return;
  }
  pool().deallocate(pool().allocate(200 * kMiB));
  EXPECT_EQ(growth(), 0U);
  EXPECT_THAT(folder.read("log"), testing::Not(testing::HasSubstr("cannot")));
}

TEST_P(Profiles, ASizeInOneMayHaveAUnit) {
  const std::string text = with(sample(), "85899345920", R"("80 GiB")");
  EXPECT_EQ(read_profile(folder.write("p", text)).device_bytes, 80 * kGiB);
}

TEST_P(Profiles, TheSampleOfVersion2HasManagedBlocksToo) {
  EXPECT_TRUE(warm_up_from(SAMPLES "profile-v2.json").used_profile);
  EXPECT_EQ(pool().managed_stats().reserved_bytes, 6 * kMiB);
  EXPECT_EQ(pool().pinned_stats().reserved_bytes, (32 + 6 + 4 + 10) * kMiB);
}

TEST_P(Profiles, OneThatCannotBeUsedGivesAWarningAndAColdStart) {
  const auto expect_cold = [&](const std::string& file, const std::string& cause) {
    const Bytes logged = folder.read("log").size();
    EXPECT_FALSE(warm_up_from(file).used_profile) << cause;
    EXPECT_THAT(folder.read("log").substr(logged),
                AllOf(HasSubstr(file), HasSubstr(cause), HasSubstr("starting cold")));
  };
  expect_cold(path, "No such file");
  expect_cold(folder.path(), "not a regular file");
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  expect_cold(path, "not a regular file");
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {sample().substr(0, 100), "not valid JSON"},
           {"[1, 2]", "not a warm-up profile"},
           {std::string(100'000, '['), "not a warm-up profile"},
           {std::string(2 * kMiB, ' '), "larger than 1.0 MiB"},
           {with(sample(), R"("version": 1)", R"("version": 3)"), "format version 3"},
           {with(sample(), "67108864", "-5"), R"("bytes" is "-5")"},
           {with(sample(), "67108864", "1e30"), "not a whole number"},
           {with(sample(), R"("streams": 3)", R"("streams": 99999)"), "from 0 to 1024"},
           {with(sample(), R"("pinned")", R"("pined")"), R"(lacks "pinned")"},
           {with(sample(), "false", "0"), "not boolean"},
           {with(sample(), "Simulated GPU 0", "T4\\u001b[2J"), R"(another device: "T4\x1b[2J")"},
           {with(sample(), "85899345920", "42949672960"), "with 40.0 GiB"}}) {
    expect_cold(folder.write("bad", text), cause);
  }
  EXPECT_EQ(pool().stats().peak_reserved_bytes + pool().pinned_stats().peak_reserved_bytes, 0U);
  EXPECT_NO_THROW(run_the_program());
}

TEST_P(Profiles, OneThatAsksForTooMuchIsFollowedAsFarAsItCanBe) {
  settings.limit = 21 * kMiB;
  const std::string greedy = with(sample(), "33554432", "1099511627776");
  EXPECT_TRUE(warm_up_from(folder.write("p.json", greedy)).used_profile);
  EXPECT_EQ(pool().stats().reserved_bytes, 20 * kMiB);
  EXPECT_THAT(folder.read("log"), HasSubstr("asks for more than there is"));
}

TEST_P(Profiles, AFailedSaveNamesTheCauseAndALinkIsFollowed) {
  EXPECT_REFUSED(pool().save_profile(path), "has not been used");
  busy_block(512, stream);
  EXPECT_REFUSED(pool().save_profile(folder.path() / "no/such"), "No such file");
  EXPECT_REFUSED(pool().save_profile(folder.path()), "Is a directory");
  EXPECT_REFUSED(pool().save_profile("/dev/full"), "No space left");
  std::filesystem::create_symlink(folder.write("real", "old"), path);
  pool().save_profile(path);
  EXPECT_THAT(folder.read("real"), HasSubstr("warmpool-profile"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 3);
}

TEST_P(Profiles, OneOfANewerReleaseIsNotSavedOver) {
  const std::string newer = with(sample(), R"("version": 1)", R"("version": 3)");
  settings.warm_up = settings.save_profile = folder.write("newer", newer);
  run_the_program();
  EXPECT_REFUSED(pool().save_profile(settings.save_profile), "format version 3");
  destroy_pool();
  EXPECT_EQ(folder.read("newer"), newer);
}

TEST_P(Profiles, OneWithoutBlocksWarnsTheBackingThatNeedsThem) {
  Profile profile = read_profile(SAMPLES "profile-v1.json");
  profile.needs[kDeviceRow].blocks.clear();
  write_profile(path, profile);
  warm_up_from(path);
  EXPECT_EQ(folder.read("log").find("lists no blocks") != std::string::npos,
            pool().backing() == Backing::whole);
}

TEST(ProfileReader, AnyDamageGivesAProfileOrAnError) {
  const ScratchFolder folder;
  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < 1000; ++i) {
    std::string text = sample();
    for (auto cuts = 1 + random() % 3; cuts > 0; --cuts) {
      text.replace(random() % text.size(), random() % 4, random() % 3,
                   "{}[]\",:-e.09 \0\xFF"[random() % 15]);
    }
    try {
      EXPECT_LE(read_profile(folder.write("p", text)).streams, Profile::kMostStreams);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace warmpool
