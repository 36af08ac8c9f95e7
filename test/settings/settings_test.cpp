#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "base/units.hpp"
#include "warmpool/warmpool.hpp"

namespace warmpool {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Case {
  const char* name;
  const char* typed;
  const char* expected;
};

TEST(Settings, ValuesAreReadAsPeopleTypeThem) {
  for (const auto& [name, typed, printed] : std::initializer_list<Case>{
           {"limit", "1048576", "1MiB"},
           {"limit", "1000 bytes", "1000B"},
           {"limit", "512k", "512KiB"},
           {"limit", "1.5 GiB", "1536MiB"},
           {"limit", "8gib", "8GiB"},
           {"limit", "8G", "8GiB"},
           {"limit", "8Gi", "8GiB"},
           {"limit", "1GB", "1000000000"},
           {"limit", "1e9", "1000000000"},
           {"limit", ".5T", "512GiB"},
           {"limit", " \"2MiB\"\r\n", "2MiB"},
           {"limit", "12.5 %", "12.5%"},
           {"limit", "Unlimited", "none"},
           {"headroom", "10%", "10%"},
           {"headroom", "none", "0"},
           {"headroom", "0", "0"},
           {"thread-cache", "4096", "4KiB"},
           {"record", "./1", "./1"},
           {"snapshot-on-oom", "1", "auto"},
           {"idle-release", "1.5s", "1500ms"},
           {"idle-release", "5 Min", "300s"},
           {"idle-release", "never", "off"},
           {"compact", "TRUE", "on"},
           {"check", "0", "off"},
           {"backing", "WHOLE", "whole"},
           {"backing", "Auto", "auto"},
           {"page-size", "32m", "32MiB"},
           {"page-size", "auto", "auto"},
           {"THREAD_CACHE", "0", "0"},
           {"unfenced_budget", "100%", "100%"},
           {"pinned-limit", "25%", "25%"},
           {"managed-limit", "10%", "10%"},
           {"copy-threads", " 4 ", "4"},
           {"copy-threads", "Auto", "auto"},
           {"free", "Deferred", "deferred"},
           {"log-level", "Warning", "warn"},
           {"record", "Off", ""},
           {"record", "./off", "./off"},
           {"warm-up", "none", ""},
           {"save-profile", "none", ""},
           {"snapshot-at-exit", "0", ""},
           {"log-file", "stderr", ""},
           {"log-file", "'/var/log/My Pool.log'", "/var/log/My Pool.log"},
       }) {
    Settings settings;
    settings.set(name, typed);
    EXPECT_EQ(settings.get(name), printed) << name << " = " << typed;
  }
}

TEST(Settings, ABadValueNamesTheSettingAndTheCauseAndChangesNothing) {
  for (const Case& bad : std::initializer_list<Case>{
           {"limit", "", "expected a size"},
           {"limit", "lots", "expected a size"},
           {"limit", "8 gigs", "expected a size"},
           {"limit", "nan", "expected a size"},
           {"limit", "1e999", "expected a size"},
           {"limit", "-1", "negative"},
           {"limit", "0", "write none"},
           {"limit", "0.5", "a fraction needs a unit"},
           {"limit", "8", "only 8 bytes; did you mean 8GiB or 8MiB, or 8%?"},
           {"limit", "8000", "did you mean 8000MiB?"},
           {"pinned-limit", "50", "or 50%?"},
           {"headroom", "2", "did you mean 2GiB"},
           {"unfenced-budget", "5", "or 5%?"},
           {"thread-cache", "32", "did you mean 32MiB?"},
           {"record", "1", "no switch, so give the name of a file"},
           {"save-profile", "On", "no switch"},
           {"log-file", "true", "no switch"},
           {"record", "-", "/dev/stdout"},
           {"snapshot-on-oom", "-", "/dev/stdout"},
           {"limit", "1,5GiB", "comma"},
           {"limit", "101%", "above 100%"},
           {"limit", "18446744073709551616", "largest size"},
           {"idle-release", "30", "a time with its unit"},
           {"idle-release", "-1s", "negative"},
           {"idle-release", "1e30h", "longest time"},
           {"compact", "maybe", "on or off"},
           {"thread-cache", "5%", "expected a size"},
           {"page-size", "3MiB", "power of two"},
           {"page-size", "1MiB", "from 2MiB"},
           {"backing", "managed", "mapped or whole"},
           {"copy-threads", "0", "from 1 to 64"},
           {"copy-threads", "2.5", "from 1 to 64"},
           {"free", "later", "wait or deferred"},
           {"log-level", "loud", "off, error, warn"},
       }) {
    Settings settings;
    EXPECT_THAT([&] { settings.set(bad.name, bad.typed); },
                ThrowsMessage<Error>(
                    AllOf(HasSubstr(bad.name), HasSubstr(bad.typed), HasSubstr(bad.expected))));
    EXPECT_EQ(settings.get(bad.name), Settings().get(bad.name));
  }
}

TEST(Settings, AnUnknownNameIsAnsweredWithTheKnownOnes) {
  EXPECT_THAT([] { Settings().set("limt", "1GiB"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("limt"), HasSubstr("limit, "))));
}

TEST(Settings, EveryDefaultIsDescribedAndCanBeReadBack) {
  for (const SettingInfo& setting : list_settings()) {
    Settings settings;
    settings.set(setting.name, settings.get(setting.name));
    EXPECT_EQ(settings.get(setting.name), Settings().get(setting.name));
    EXPECT_NE(setting.help, "") << setting.name;
  }
}

TEST(Settings, AnySizeSurvivesPrintingAndReading) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 10'000; ++i) {
    Settings written;
    written.thread_cache = random() % (Bytes{1} << 23) << random() % 31;
    Settings read;
    read.set("thread-cache", written.get("thread-cache"));
    ASSERT_EQ(read.thread_cache, written.thread_cache);
  }
}

TEST(Settings, AShareIsOfTheDevice) {
  Settings settings;
  settings.set("unfenced-budget", "25%");
  EXPECT_EQ(settings.unfenced_budget.bytes_of(80 * kGiB), 20 * kGiB);
}

TEST(Settings, AFieldIsHeldToTheSameRulesAsItsText) {
  Settings settings;
  settings.page_size = 3 * kMiB;
  EXPECT_THAT([&] { Pool pool(settings); }, ThrowsMessage<Error>(HasSubstr("page-size")));
  settings = {};
  settings.limit = Amount::share(1.5);
  EXPECT_THAT([&] { Pool pool(settings); }, ThrowsMessage<Error>(HasSubstr("above 100%")));
  settings.limit = SIZE_MAX;
  EXPECT_NO_THROW(Pool{settings});
  // A field is in bytes, so a small number there is meant.
  settings.headroom = 2;
  EXPECT_NO_THROW(Pool{settings});
}

class Variables : public testing::Test {
 protected:
  void SetUp() override { TearDown(); }
  void TearDown() override {
    for (const SettingInfo& setting : list_settings()) unsetenv(setting.variable.c_str());
  }
};

TEST_F(Variables, SetTheirFieldsUnlessEmpty) {
  setenv("WARMPOOL_THREAD_CACHE", "1MiB", 1);
  setenv("WARMPOOL_LIMIT", " ", 1);
  const Settings settings = Settings::from_environment();
  EXPECT_EQ(settings.thread_cache, kMiB);
  EXPECT_FALSE(settings.limit);
}

TEST_F(Variables, ABadOneIsNamed) {
  setenv("WARMPOOL_PAGE_SIZE", "big", 1);
  EXPECT_THAT([] { Pool pool; },
              ThrowsMessage<Error>(AllOf(HasSubstr("WARMPOOL_PAGE_SIZE"), HasSubstr("big"))));
}

}  // namespace
}  // namespace warmpool
