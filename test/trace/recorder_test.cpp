#include "record/trace/recorder.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <future>

#include "base/process/threads.hpp"
#include "formats/trace/trace.hpp"
#include "record/trace/file.hpp"
#include "record/trace/ring.hpp"
#include "trace/consistent.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using Op = RecordedEvent::Op;

constexpr std::uint64_t kManyPairs = 5 * recorder::EventRing::kSlots;

void allocate(std::uint64_t address, std::uint32_t label = 0) {
  recorder::record({.label = label, .address = address, .bytes = 512});
}

void free(std::uint64_t address) { recorder::record({.op = Op::free, .address = address}); }

void record_pairs(std::uint64_t address, std::uint64_t pairs) {
  for (std::uint64_t i = 0; i < pairs; ++i) {
    recorder::record({.address = address + i % 7, .bytes = i});
    free(address + i % 7);
  }
}

class Recorder : public testing::Test {
 protected:
  ~Recorder() override { recorder::finish(); }

  std::string start() {
    std::string file =
        recorder::start({path, "./app --fast", true, process::start_background_thread, describe});
    recorder::add_pool({.device = 1, .device_name = "H100", .backing = "mapped"});
    return file;
  }

  Recording finish() {
    recorder::finish();
    Recording recording = read_recording(path);
    EXPECT_TRUE(is_consistent(recording));
    return recording;
  }

  // The program's own thread meets the failure, since the writer's is held up.
  std::string warning_of(const std::function<void()>& start_and_break) {
    std::promise<void> entered;
    std::promise<void> release;
    describe = [&](std::uint32_t /*label*/) {
      entered.set_value();
      release.get_future().wait();
      return Label{};
    };
    testing::internal::CaptureStderr();
    start();
    allocate(1, 1);
    entered.get_future().wait();
    start_and_break();
    errno = EDOM;
    record_pairs(512, kManyPairs);
    EXPECT_EQ(errno, EDOM);
    EXPECT_FALSE(recorder::on());
    release.set_value();
    recorder::finish();
    return testing::internal::GetCapturedStderr();
  }

  ScratchFolder folder;
  std::string path = folder.path() / "a.trace";
  std::function<Label(std::uint32_t)> describe = [](std::uint32_t label) {
    return Label{"tag\n" + std::to_string(label), {"inner()", "main"}};
  };
};

TEST(RecorderClock, CountsCyclesWhereTheKernelDoes) {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  EXPECT_EQ(recorder::Clock().counts_cycles(), source == "tsc" || source == "arch_sys_counter");
}

TEST_F(Recorder, EveryFieldComesBack) {
  ASSERT_EQ(start(), path);
  const std::uint16_t pinned =
      recorder::add_pool({MemoryKind::pinned, 1, "host", "slabs", 1U << 30U});
  recorder::record({.op = Op::reserve, .address = 0x7f0000000000, .bytes = 1U << 21U});
  recorder::record({Op::allocate, 0, 900, 0x7f0000000200, 100, 41, 5'000'000'000});
  recorder::record({.pool = pinned, .address = 0x7f0000000200, .bytes = 8, .stream = 0});
  std::this_thread::sleep_for(20ms);
  recorder::record({.op = Op::free, .address = 0x7f0000000200, .stream = 0});
  recorder::record({.op = Op::release, .address = 0x7f0000000000, .bytes = 1U << 21U});
  recorder::last_free_took(33);
  recorder::record({.op = Op::failure, .label = 900, .bytes = UINT64_MAX, .stream = 41});

  Recording recording = finish();
  ASSERT_EQ(recording.events.size(), 6U);
  EXPECT_GE(recording.events[3].nanoseconds - recording.events[2].nanoseconds, 15'000'000U);
  for (RecordedEvent& event : recording.events) event.nanoseconds = 0;
  constexpr std::uint32_t kNone = RecordedEvent::kNoStream;
  const std::vector<RecordedEvent> expected = {
      {0, 0x7f0000000000, 1U << 21U, 0, kNone, 0, 0, 0, 0, Op::reserve},
      {0, 0x7f0000000200, 100, 0, 0, 0, 1, UINT32_MAX, 0, Op::allocate},
      {0, 0x7f0000000200, 8, 1, 1, 0, 0, 0, 1, Op::allocate},
      {0, 0x7f0000000200, 100, 0, 1, 0, 1, 33, 0, Op::free},
      {0, 0x7f0000000000, 1U << 21U, 0, kNone, 0, 0, 0, 0, Op::release},
      {0, 0, UINT64_MAX, 0, 0, 0, 1, 0, 0, Op::failure}};
  EXPECT_EQ(recording.events, expected);
  EXPECT_THAT(recording.labels, testing::ElementsAre(Label{}, describe(900)));
  ASSERT_EQ(recording.pools.size(), 2U);
  EXPECT_EQ(recording.pools[0].device_name, "H100");
  EXPECT_EQ(recording.pools[1].kind, MemoryKind::pinned);
  EXPECT_EQ(recording.pools[1].total_bytes, 1U << 30U);
  EXPECT_EQ(recording.command, "./app --fast");
  EXPECT_TRUE(recording.simulated && recording.has_times && recording.has_layout);
  EXPECT_FALSE(recording.cut_off);
}

TEST_F(Recorder, NoEventIsLostWhileTheWriterIsHeldUp) {
  std::promise<void> entered;
  std::promise<void> release;
  describe = [&](std::uint32_t /*label*/) {
    entered.set_value();
    release.get_future().wait();
    return Label{"late", {}};
  };
  start();
  allocate(1, 5);
  entered.get_future().wait();
  {
    std::vector<std::jthread> threads;
    for (std::uint64_t i = 1; i <= 4; ++i) threads.emplace_back(record_pairs, i * 512, kManyPairs);
  }
  release.set_value();
  const Recording recording = finish();
  EXPECT_EQ(recording.events.size(), 1 + 8 * kManyPairs);
  ASSERT_EQ(recording.threads, 5U);
  std::array<std::uint64_t, 5> next{};
  for (const RecordedEvent& event : recording.events) {
    if (event.op != Op::free) continue;
    ASSERT_EQ(event.bytes, next.at(event.thread)++);
  }
  EXPECT_EQ(recording.labels.back().tag, "late");
}

TEST_F(Recorder, BlocksHandedBetweenThreadsKeepTheirOrderWhereverTheFileIsCut) {
  start();
  std::atomic<std::uint64_t> step = 0;
  const auto take_turns = [&](std::uint64_t parity) {
    for (std::uint64_t own = parity; own < 200; own += 2) {
      for (std::uint64_t now = step; now != own; now = step) step.wait(now);
      parity == 0 ? allocate(64) : free(64);
      // At different rates, so that the threads' blocks end at different moments.
      record_pairs(512 + parity * 512, 30 + parity * 70);
      if (own % 50 == 49) std::this_thread::sleep_for(120ms);
      ++step;
      step.notify_all();
    }
  };
  {
    const std::jthread other(take_turns, 1);
    take_turns(0);
  }
  const Recording whole = finish();
  ASSERT_EQ(whole.events.size(), 100U * (61 + 201));

  const std::string bytes = folder.read("a.trace");
  std::size_t opened = 0;
  for (std::size_t part = 20; part <= 40; ++part) {
    const auto cut = folder.write("cut.trace", bytes.substr(0, (bytes.size() - 1) * part / 40));
    try {
      const Recording recording = read_recording(cut);
      ASSERT_TRUE(recording.cut_off && is_consistent(recording));
      opened = recording.events.size();
    } catch (const TraceError& error) {
      ASSERT_THAT(error.what(), HasSubstr("cut off before its first event"));
    }
  }
  EXPECT_GT(opened, whole.events.size() / 4);
}

TEST_F(Recorder, AnIdleThreadsEventsReachTheFileUnasked) {
  start();
  allocate(512, 3);
  const auto is_there = [&] {
    try {
      return read_recording(path).labels.size() == 2;
    } catch (const TraceError&) {
      return false;
    }
  };
  for (int tries = 0; tries < 3000 && !is_there(); ++tries) std::this_thread::sleep_for(10ms);
  const Recording recording = read_recording(path);
  EXPECT_EQ(recording.events.size(), 1U);
  EXPECT_TRUE(recording.cut_off);
}

TEST_F(Recorder, AThreadsLastDestructorsAreRecordedAsItsOwn) {
  start();
  pthread_key_t key{};
  ASSERT_EQ(pthread_key_create(&key, [](void* /*value*/) { free(1024); }), 0);
  for (int i = 0; i < 3; ++i) {
    std::thread([&] {
      thread_local const std::shared_ptr<void> kFrees(nullptr, [](void* /*none*/) { free(512); });
      allocate(512);
      allocate(1024);
      pthread_setspecific(key, &key);
    }).join();
  }
  pthread_key_delete(key);
  const Recording recording = finish();
  ASSERT_EQ(recording.events.size(), 12U);
  for (std::size_t i = 0; i < 12; ++i) EXPECT_EQ(recording.events[i].thread, i / 4);
}

TEST_F(Recorder, ThreadsMayGoOnRecordingWhileItFinishes) {
  start();
  allocate(1);
  const std::jthread busy([](const std::stop_token& token) {
    while (!token.stop_requested()) record_pairs(512, 1);
  });
  std::this_thread::sleep_for(5ms);
  EXPECT_FALSE(finish().cut_off);
}

TEST_F(Recorder, AForkedChildLeavesTheTraceAlone) {
  start();
  allocate(512);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    record_pairs(1024, kManyPairs);
    recorder::finish();
    _exit(recorder::on() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  free(512);
  EXPECT_EQ(finish().events.size(), 2U);
}

TEST_F(Recorder, AFileThatAnotherIsWritingIsLeftToIt) {
  recorder::File other(path);
  other.append("theirs");
  const std::string ours = start();
  EXPECT_EQ(ours, folder.path() / "a.1.trace");
  EXPECT_EQ(folder.read("a.trace"), "theirs");
  allocate(512);
  path = ours;
  EXPECT_EQ(finish().events.size(), 1U);
}

TEST_F(Recorder, AnEarlierFileIsKeptUnderAnotherName) {
  std::ignore = folder.write("a.1.trace", "first");
  std::ignore = folder.write("a.trace", "second");
  EXPECT_EQ(start(), path);
  allocate(512);
  EXPECT_EQ(finish().events.size(), 1U);
  EXPECT_EQ(folder.read("a.1.trace") + folder.read("a.2.trace"), "firstsecond");
}

TEST_F(Recorder, AFileThatCannotBeWrittenIsOnlyAWarning) {
  ASSERT_EQ(mkfifo((folder.path() / "unread").c_str(), 0600), 0);
  for (const char* name : {"absent/a.trace", "unread", ".", "/dev/full"}) {
    path = folder.path() / name;
    testing::internal::CaptureStderr();
    EXPECT_EQ(start(), "");
    record_pairs(512, 10);
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("cannot record to " + path));
  }
}

TEST_F(Recorder, ALimitOnTheFilesSizeStopsOnlyTheRecording) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const std::string warning = warning_of([&] {
    const rlimit small{2000, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  });
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_THAT(warning, HasSubstr("a.trace has stopped: File too large"));
  EXPECT_TRUE(read_recording(path).cut_off);
}

TEST_F(Recorder, AClosedPipeStopsOnlyTheRecording) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  EXPECT_THAT(warning_of([&] { close(reader); }), HasSubstr("has stopped: Broken pipe"));
}

TEST_F(Recorder, ADescriptorThatTheProgramReusesIsNotWrittenTo) {
  const int theirs = open(folder.write("theirs", "").c_str(), O_WRONLY);
  const auto take_its_number = [&] {
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      if (std::error_code error; std::filesystem::equivalent(entry, path, error)) {
        dup2(theirs, std::stoi(entry.path().filename()));
      }
    }
  };
  EXPECT_THAT(warning_of(take_its_number), HasSubstr("the program has closed the file"));
  EXPECT_EQ(folder.read("theirs"), "");
}

}  // namespace
}  // namespace warmpool
