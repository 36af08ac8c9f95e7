#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zstd.h>

#include <random>

#include "base/files.hpp"
#include "base/printable.hpp"
#include "formats/trace/trace.hpp"
#include "record/trace/zstd.hpp"
#include "trace/consistent.hpp"
#include "trace/crafted_trace.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::HasSubstr;
using Op = RecordedEvent::Op;

std::string sample() { return read_file(WARMPOOL_SAMPLES "/recorded-v1.trace", kMiB); }

std::string decompressed(const std::string& bytes) {
  std::string content(kMiB, '\0');
  content.resize(ZSTD_decompress(content.data(), content.size(), bytes.data(), bytes.size()));
  return content;
}

class RecordedTrace : public testing::Test {
 protected:
  // A new file each time: ext4 takes milliseconds to close one that was truncated.
  std::filesystem::path write(std::string_view bytes) {
    std::filesystem::remove(folder.path() / "t.trace");
    return folder.write("t.trace", bytes);
  }
  Recording read(std::string_view bytes) { return read_recording(write(bytes)); }

  std::string error(std::string_view bytes) {
    try {
      return is_consistent(read(bytes)) ? "no error" : "inconsistent";
    } catch (const TraceError& refusal) {
      return refusal.what();
    }
  }

  // "a0" is an allocation by thread 0.
  std::string calls(std::string_view bytes) {
    std::string text;
    for (const RecordedEvent& event : read(bytes).events) {
      text += (event.op == Op::free ? "f" : "a") + std::to_string(event.thread) + " ";
    }
    return text;
  }

  ScratchFolder folder;
};

TEST_F(RecordedTrace, TheSampleOfVersion1Opens) {
  const Recording recording = read(sample());
  EXPECT_TRUE(is_consistent(recording));
  EXPECT_EQ(recording.events.size(), 46U);
  EXPECT_EQ(recording.threads, 2U);
  EXPECT_EQ(recording.peak_live_bytes, 3 * kMiB + 4096);
  EXPECT_EQ(recording.labels.at(1), (Label{"weights", {"load_model()", "main"}}));
  EXPECT_EQ(recording.command, "./train --epochs 1");
  EXPECT_EQ(recording.pools.at(1).kind, MemoryKind::pinned);
  EXPECT_FALSE(recording.cut_off);
}

TEST_F(RecordedTrace, TheSampleOfVersion2Opens) {
  const Recording recording = read_recording(WARMPOOL_SAMPLES "/recorded-v2.trace");
  EXPECT_TRUE(is_consistent(recording));
  EXPECT_FALSE(recording.cut_off);
  EXPECT_EQ(recording.events.size(), 12U);
  EXPECT_EQ(recording.peak_live_bytes, 6 * kMiB);
  ASSERT_EQ(recording.pools.size(), kMemoryKinds.size());
  for (std::size_t i = 0; i < kMemoryKinds.size(); ++i) {
    EXPECT_EQ(recording.pools[i].kind, kMemoryKinds.at(i));
  }
}

TEST_F(RecordedTrace, AnUnknownKindOfMemoryIsRefusedExceptInVersion1WhereItMeansPinned) {
  RecordedPool pool;
  pool.kind = MemoryKind{3};
  std::string bytes = CraftedTrace().pool(pool).events(1, {{1, Op::allocate, 512, 8}}).end();
  EXPECT_THAT(error(bytes), HasSubstr("block 2: the pool has the unknown kind of memory 3"));
  bytes[recorder::kMagic.size()] = 1;
  EXPECT_EQ(read(bytes).pools.at(0).kind, MemoryKind::pinned);
}

TEST_F(RecordedTrace, ItMayBeDecompressedOrCompressedAgain) {
  const Recording recording = read(sample());
  EXPECT_EQ(read(decompressed(sample())).events, recording.events);
  recorder::Compressor compressor(recorder::open_zstd());
  EXPECT_EQ(read(compressor.frame(sample())).events, recording.events);
}

TEST_F(RecordedTrace, WithoutTheZstdLibraryFramesAreStored) {
  const std::string bytes(300'000, 'x');
  recorder::Compressor without(recorder::open_zstd("libzstd-absent.so"));
  EXPECT_EQ(decompressed(std::string(without.frame(bytes))), bytes);
  EXPECT_LT(recorder::Compressor(recorder::open_zstd()).frame(bytes).size(), 1000U);
}

TEST_F(RecordedTrace, CutAtAnyByteItOpensAsAStartOfTheWhole) {
  const std::string bytes = sample();
  const Recording whole = read(bytes);
  const auto same_call = [](const RecordedEvent& a, const RecordedEvent& b) {
    return a.op == b.op && a.address == b.address && a.bytes == b.bytes && a.thread == b.thread;
  };
  std::size_t events = 0;
  for (std::size_t size = 10; size < bytes.size(); ++size) {
    const std::string cut = bytes.substr(0, size);
    if (events == 0 && error(cut).ends_with("cut off before its first event")) continue;
    const Recording recording = read(cut);
    ASSERT_TRUE(recording.cut_off && is_consistent(recording)) << size;
    ASSERT_GE(recording.events.size(), events) << size;
    events = recording.events.size();
    ASSERT_TRUE(std::equal(recording.events.begin(), recording.events.end(), whole.events.begin(),
                           same_call))
        << size;
  }
  EXPECT_GT(events, whole.events.size() / 2);
}

TEST_F(RecordedTrace, LaterEventsAreDroppedIfAnotherThreadsEarlierOnesAreMissing) {
  CraftedTrace trace;
  trace.pool().events(1, {{1, Op::allocate, 512, 8}}).mark(2);
  trace.events(1, {{3, Op::free, 512}, {5, Op::free, 1024}, {6, Op::allocate, 512, 8}});
  EXPECT_EQ(calls(trace.bytes), "a0 f0 ");
  trace.events(2, {{4, Op::allocate, 1024, 8}});
  EXPECT_EQ(calls(trace.bytes), "a0 f0 a1 ");
  EXPECT_EQ(calls(trace.mark(7).bytes), "a0 f0 a1 f0 a0 ");
}

TEST_F(RecordedTrace, EventsOfOneTickTakeTheOnlyPossibleOrder) {
  CraftedTrace trace;
  trace.pool().events(1, {{5, Op::free, 512}, {5, Op::allocate, 1024, 8}});
  trace.events(2, {{5, Op::allocate, 512, 8}, {5, Op::free, 1024}});
  EXPECT_EQ(calls(trace.end()), "a0 f1 a1 f0 ");
}

TEST_F(RecordedTrace, AnAddressThatIsAllocatedAgainEndsTheEarlierBlock) {
  CraftedTrace trace;
  trace.pool().events(1, {{1, Op::allocate, 512, 8}, {2, Op::allocate, 512, 16}});
  EXPECT_EQ(calls(trace.end()), "a0 f0 a0 ");
  EXPECT_EQ(read(trace.bytes).peak_live_bytes, 16U);
}

TEST_F(RecordedTrace, AFaultNamesFileBlockAndCause) {
  const auto with = [](const CraftedTrace::Event& event) {
    return CraftedTrace().pool().events(1, {event}).end();
  };
  EXPECT_THAT(error(with({1, Op::free, 512})),
              HasSubstr("t.trace: block 3: free of the unknown address 0x200"));
  EXPECT_THAT(error(with({1, Op::allocate, 512, UINT64_MAX})),
              HasSubstr("block 3: the size 18446744073709551615 is out of range"));
  EXPECT_THAT(error(with({1, Op::allocate, 512, 8, 0, 1})), HasSubstr("the unknown pool 1"));
  EXPECT_THAT(error(sample() + sample()), HasSubstr("traces cannot be joined"));
  EXPECT_THAT(error(CraftedTrace().end()), HasSubstr("t.trace: the trace has no events"));

  std::string newer = decompressed(sample());
  newer[recorder::kMagic.size()] = 3;
  EXPECT_THAT(error(newer), HasSubstr("t.trace: the trace has format version 3"));
}

TEST_F(RecordedTrace, DamagedFilesGiveAConsistentTraceOrAPrintableError) {
  const std::array originals = {sample(), decompressed(sample())};
  std::mt19937 random(2);
  for (std::size_t round = 0; round < 2000; ++round) {
    std::string bytes = originals.at(round % 4 == 0 ? 0 : 1);
    for (std::size_t edit = 0; edit <= round % 3; ++edit) {
      bytes[random() % bytes.size()] = static_cast<char>(random());
    }
    const std::string message = error(bytes);
    ASSERT_NE(message, "inconsistent") << round;
    ASSERT_EQ(printable(message), message) << round;
  }
}

}  // namespace
}  // namespace warmpool
