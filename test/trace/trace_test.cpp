#include "formats/trace/trace.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zstd.h>

#include <random>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/printable.hpp"
#include "formats/trace/builder.hpp"
#include "trace/consistent.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Op = RecordedEvent::Op;

const std::string kHeader = "op,id,bytes,stream\n";
const std::string kSample = read_file(WARMPOOL_SAMPLES "/trace.csv", kKiB);
const std::vector<RecordedEvent> kSampleEvents = {{.bytes = 4096},
                                                  {.bytes = 100, .block = 1, .stream = 1},
                                                  {.bytes = 4096, .stream = 1, .op = Op::free},
                                                  {.block = 2}};

std::string replaced(std::string_view text, char old, std::string_view with) {
  std::string result;
  for (const char& c : text) result += c == old ? with : std::string_view(&c, 1);
  return result;
}

std::string utf16(std::string_view ascii, bool big_endian) {
  std::string result;
  for (const char c : ascii) result += {big_endian ? '\0' : c, big_endian ? c : '\0'};
  return result;
}

std::string compressed(std::string_view text) {
  std::string bytes(ZSTD_compressBound(text.size()), '\0');
  bytes.resize(ZSTD_compress(bytes.data(), bytes.size(), text.data(), text.size(), 1));
  return bytes;
}

std::string error_at(const std::filesystem::path& path) {
  try {
    read_recording(path);
  } catch (const TraceError& error) {
    return error.what();
  }
  return "no error";
}

class TraceReader : public testing::Test {
 protected:
  // A new file each time: ext4 takes milliseconds to close one that was truncated.
  std::filesystem::path write(std::string_view bytes) {
    std::filesystem::remove(folder.path() / "t.csv");
    return folder.write("t.csv", bytes);
  }
  Recording read(std::string_view bytes) { return read_recording(write(bytes)); }
  std::string error(std::string_view bytes) { return error_at(write(bytes)); }

  ScratchFolder folder;
};

TEST_F(TraceReader, NumbersBlocksAndStreamsDenselyAndFindsThePeak) {
  const Recording trace = read(kSample);
  EXPECT_EQ(trace.events, kSampleEvents);
  EXPECT_EQ(trace.blocks, 3U);
  EXPECT_EQ(trace.streams, 2U);
  EXPECT_EQ(trace.peak_live_bytes, 4196U);
}

TEST_F(TraceReader, TheWayAFileIsSavedDoesNotChangeItsEvents) {
  const std::vector<std::string> forms = {
      replaced(kSample, ',', ";"),
      replaced(kSample, ',', "\t"),
      replaced(kSample, ',', " | "),
      replaced(kSample, ',', "   "),
      replaced(kSample, ',', ", "),
      replaced(kSample, '\n', "\r\n"),
      replaced(kSample, '\n', "\r"),
      replaced(kSample, '\n', ",,\n\n,,,\n  \n# a comment\n"),
      replaced(kSample, '\n', "\n" + kHeader),
      kSample.substr(0, kSample.size() - 1),
      "\xef\xbb\xbf" + kSample,
      "\xff\xfe" + utf16(kSample, false),
      "\xfe\xff" + utf16(kSample, true),
      "Gr\xf6\xdf"
      "en in Windows-1252\n" +
          kSample,
      "Allocations on a 12\" wafer, run 3\n\n" + kSample,
      "# " + kSample,
      "Stream,BYTES,Id,Op\n5,4096,7,ALLOC\n2,100,9,Alloc\n2,4096,7,Free\n5,0,7,alloc\n",
      std::string("Event,Ptr,Size (bytes),Stream ID\n") +
          "malloc,7,4096,5\nallocate,9,100,2\ndealloc,7,0,2\nnew,7,0,5\n",
      std::string("op,id,size,stream_id\nalloc,7,4096,5\nalloc,9,100,2\n") +
          "free,0x0,0,8\nfree,(nil),0,8\nfree,7,0,2\nalloc,7,0,5\n",
      kHeader + "alloc,7.0,4096.0,5\nalloc,9,+100,2.0\nfree,7,,2\nalloc,7,0.00,5\n",
      kHeader + "alloc,0xa0,4096,main\nalloc,0xb0,100,io\nfree,0xa0,0,io\nalloc,0xa0,0,main\n",
      std::string(R"("op","note","id","bytes","stream")") + "\n" + R"("alloc","a ""b"", c)" + "\n" +
          R"(d","7","4096","5")" + "\nalloc,,9,100,2\nfree,,7,4096,2\nalloc,,7,0,5\n",
      compressed(kSample),
      compressed(kSample.substr(0, 30)) + compressed(kSample.substr(30)),
      compressed("\xff\xfe" + utf16(kSample, false)),
  };
  for (const std::string& form : forms) {
    SCOPED_TRACE(printable(form));
    EXPECT_EQ(read(form).events, kSampleEvents);
  }
}

TEST_F(TraceReader, WithoutAStreamColumnThereIsOneStream) {
  EXPECT_EQ(read("op,id,bytes\nalloc,1,8\nalloc,2,8\n").streams, 1U);
}

TEST_F(TraceReader, EachDeviceHasItsOwnPoolIdsAndStreams) {
  const Recording trace = read(
      "op,id,bytes,stream,gpu\nalloc,a,8,0,cuda:1\nalloc,a,16,0,GPU-3f2a\nalloc,b,32,0,cpu\n"
      "alloc,c,64,0,0\nfree,a,8,0,1\nfree,a,16,0,\n");
  EXPECT_TRUE(is_consistent(trace));
  ASSERT_EQ(trace.pools.size(), 3U);
  EXPECT_EQ(trace.pools[0].device, 1);
  EXPECT_EQ(trace.pools[1].device, 2);
  EXPECT_EQ(trace.pools[1].device_name, "GPU-3f2a");
  EXPECT_EQ(trace.pools[2].device, 0);
  ASSERT_EQ(trace.events.size(), 5U);
  EXPECT_EQ(trace.events[3].pool, 0);
  EXPECT_EQ(trace.events[4].pool, 1);
  EXPECT_EQ(trace.streams, 3U);
  EXPECT_THAT(trace.notes, ElementsAre("left out 1 row about the host's memory"));
}

TEST_F(TraceReader, TagsStacksTimesAndFailuresCountAndOtherColumnsAreNamed) {
  const Recording trace = read(
      "op,id,bytes,tag,stack_id,stack,time_us,dtype\n"
      "alloc,1,8,\"the \"\"best\"\"\",7,load (a.py:3);main (a.py:9),1700000000000000,f16\n"
      "alloc,2,8,kv,7,,1700000000000002.5,f16\nalloc,3,8,,,,,\nfree,1,,,,,1,\noom,,99,kv,7,,,\n");
  EXPECT_TRUE(is_consistent(trace));
  const std::vector<std::string> stack = {"load (a.py:3)", "main (a.py:9)"};
  EXPECT_EQ(trace.labels, (std::vector<Label>{{}, {"the \"best\"", stack}, {"kv", stack}}));
  ASSERT_EQ(trace.events.size(), 5U);
  EXPECT_EQ(trace.events[2].label, 0U);
  EXPECT_EQ(trace.events[4],
            (RecordedEvent{.nanoseconds = 2500, .bytes = 99, .label = 2, .op = Op::failure}));
  EXPECT_TRUE(trace.has_times);
  EXPECT_THAT(trace.notes, ElementsAre(R"(these columns are ignored: "dtype")"));
}

TEST_F(TraceReader, ARowThatIsCutAnywhereIsNeverGivenAnotherSize) {
  for (const auto& [start, row] : std::vector<std::pair<std::string, std::string>>{
           {"op,id,bytes\nalloc,1,4096\n", "alloc,2,16777216"},
           {"op,id,bytes,tag\nalloc,1,4096,a\n", "alloc,2,16777216,"},
           {kHeader + "alloc,1,4096,0\n", "alloc,2,16777216,0"},
           {kHeader + "alloc,1,4096,0\n", R"("alloc","2","16777216","0")"}}) {
    for (std::size_t size = 1; size < row.size(); ++size) {
      const Recording trace = read(start + row.substr(0, size));
      EXPECT_EQ(trace.peak_live_bytes, 4096U) << row.substr(0, size);
      EXPECT_TRUE(trace.cut_off);
      EXPECT_THAT(trace.notes, ElementsAre(HasSubstr("left out line 3")));
    }
    EXPECT_EQ(read(start + row + "\n").peak_live_bytes, 4096U + 16777216U);
  }
}

TEST_F(TraceReader, ALastRowWithoutALineEndCountsIfNoSizeIsInDoubt) {
  EXPECT_THAT(read(kHeader + "alloc,1,8,0\nalloc,2,8,0").notes, ElementsAre());
  EXPECT_EQ(read("op,id,bytes\nalloc,1,80\nfree,1,80").events.size(), 2U);
  EXPECT_TRUE(read("op,id,bytes\nalloc,1,80\nfree,1,8").cut_off);
  EXPECT_THAT(read(kHeader + "alloc,1,8,12\nalloc,2,8,1").notes,
              ElementsAre(HasSubstr("cut short")));
  EXPECT_THAT(error(kHeader + "alloc,1,8,0\nalloc,2,-8,0"), HasSubstr("is negative"));
}

TEST_F(TraceReader, ABadRowNamesFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"free,2,8,0", R"(free of the unknown id "2")"},
      {"alloc,1,8,0", R"(the id "1" is still live from line 2)"},
      {"free,1,9,0", "free of 9 bytes, but line 2 allocated 8"},
      {"alloc,2,-8,0", R"(the size "-8" is negative)"},
      {"alloc,2,99999999999999999999,0", R"(the size "99999999999999999999" is above the limit)"},
      {"alloc,2,281474976710657,0", R"(the size "281474976710657" is above the limit of 256 TiB)"},
      {"alloc,2,1.000,0", R"(the size "1.000" is ambiguous)"},
      {R"(alloc,2,"1,024",0)", R"(the size "1,024" is ambiguous)"},
      {"alloc,2,1.68E+07,0", R"(the size "1.68E+07" is ambiguous)"},
      {"alloc,2,4MB,0", R"(the size "4MB" is ambiguous)"},
      {"alloc,2,NaN,0", R"(the size "NaN" is not a number)"},
      {"alloc,2,1,024,0", "the row has 5 cells, but the header has 4"},
      {"alloc,2,,0", "the size is missing"},
      {"alloc,,8,0", "the id is missing"},
      {"alloc,2,8", "the stream is missing"},
      {"realloc,2,8,0", R"(the op "realloc" is not alloc, free or oom)"},
      {R"(alloc,"2,8,0)", "a quote is not closed"},
      {std::string(kMaxTraceRowBytes + 1, 'x'), "the row is longer than the limit of 64 KiB"},
  };
  const std::string start = kHeader + "alloc,1,8,0\r\n\n";
  for (const auto& [row, cause] : cases) {
    EXPECT_THAT(error(start + row + "\n"), HasSubstr("/t.csv:4: " + cause));
  }
}

TEST_F(TraceReader, AFileThatIsNoTraceSaysWhy) {
  EXPECT_THAT(error(""), HasSubstr("t.csv: the file is empty"));
  EXPECT_THAT(error(kHeader), HasSubstr("t.csv: there are no events"));
  EXPECT_THAT(error("\nalloc,1,8,0\n"), HasSubstr("t.csv:2: no header with the columns"));
  EXPECT_THAT(error("op,id,bytes,ID\n"), HasSubstr("t.csv:1: the header has two columns"));
  EXPECT_THAT(error("\x1f\x8b\x08"), HasSubstr("gzip"));
  EXPECT_THAT(error("\xff\xfe" + utf16(kSample, false) + "a"),
              HasSubstr("t.csv:6: the text is not valid"));
  EXPECT_THAT(error(utf16(kSample, false)), HasSubstr("t.csv:1: no header with the columns"));
  EXPECT_THAT(error_at(folder.path()), HasSubstr("it is a directory"));
  EXPECT_THAT(error_at(folder.path() / "absent"), HasSubstr("absent: cannot open it: No such"));
}

TEST_F(TraceReader, CompressedDataCutAnywhereIsRefused) {
  const std::string bytes = compressed(kSample);
  for (std::size_t size = 4; size < bytes.size(); ++size) {
    EXPECT_THAT(error(bytes.substr(0, size)), HasSubstr("truncated")) << size;
  }
  EXPECT_THAT(error(bytes + "trailing text"), HasSubstr("cannot decompress it"));
}

TEST_F(TraceReader, MessagesEscapeWhatATerminalWouldObey) {
  EXPECT_THAT(error(kHeader + "\x1b[2J\xc2\x9b\xff\xc3\xa9,1,8,0\n"),
              HasSubstr("\"\\x1b[2J\\xc2\\x9b\\xff\xc3\xa9\""));
  EXPECT_THAT(error_at(folder.path() / "a\nb"), HasSubstr("a\\x0ab: cannot open"));
}

TEST_F(TraceReader, AFileOverTheLimitIsRefusedUnread) {
  const auto path = folder.write("sparse.csv", kSample);
  std::filesystem::resize_file(path, kMaxTraceFileBytes + 1);
  EXPECT_THAT(error_at(path), HasSubstr("limit of 1 GiB"));

  // A zstd frame's header alone, which declares 4 GiB of content.
  const std::string frame("\x28\xb5\x2f\xfd\xe0\0\0\0\0\x01\0\0\0", 13);
  EXPECT_THAT(error(frame), HasSubstr("limit of 1 GiB"));
}

TEST_F(TraceReader, StreamsAreLimited) {
  Numbering<std::size_t> streams("streams");
  for (std::size_t i = 0; i < kMaxTraceNames; ++i) streams(i * 3);
  EXPECT_EQ(streams(std::size_t{6}), 2U);
  EXPECT_THROW(streams(std::size_t{1}), TraceFault);
}

// Longer than the reader's window, with enough blocks live to grow and churn its table.
TEST_F(TraceReader, EachFreeOfALongTraceFindsItsAllocation) {
  std::mt19937 random(3);
  std::string text = kHeader;
  std::vector<RecordedEvent> expected;
  std::vector<std::uint32_t> live;
  const auto id = [](std::uint32_t block) {
    return (block % 3 == 0 ? "b" : "") + std::to_string(block);
  };
  for (std::uint32_t blocks = 0; expected.size() < 40'000;) {
    if (live.empty() || random() % 5 < 3) {
      text += "alloc," + id(blocks) + "," + std::to_string(blocks + 1) + ",0\r\n";
      expected.push_back({.bytes = blocks + 1, .block = blocks});
      live.push_back(blocks++);
    } else {
      std::swap(live[random() % live.size()], live.back());
      text += "free," + id(live.back()) + ",,0\r\n";
      expected.push_back({.bytes = live.back() + 1, .block = live.back(), .op = Op::free});
      live.pop_back();
    }
  }
  EXPECT_TRUE(read(text).events == expected);
  EXPECT_TRUE(read(compressed("\xfe\xff" + utf16(text, true))).events == expected);
  EXPECT_THAT(error(text + "free,x,,0"), HasSubstr(":40002: free of the unknown id"));
}

TEST(TraceBuilder, KeepsTheOrderOfMoreEventsThanOneChunkHolds) {
  constexpr std::uint64_t kEvents = (1U << 20U) + 5;
  TraceBuilder builder;
  for (std::uint64_t i = 0; i < kEvents; ++i) builder.add({.nanoseconds = i, .op = Op::failure});
  builder.allocate({.address = 8, .bytes = 77});
  builder.free({.address = 8});
  Recording recording;
  builder.finish(recording);
  ASSERT_EQ(recording.events.size(), kEvents + 2);
  EXPECT_EQ(recording.events[kEvents - 1].nanoseconds, kEvents - 1);
  EXPECT_EQ(recording.events.back().bytes, 77U);
}

const std::string kRmmHeader = "Thread,Time,Action,Pointer,Size,Stream\n";
const std::string kRmmLog = read_file(WARMPOOL_SAMPLES "/rmm-log.csv", kKiB);

TEST_F(TraceReader, AnRmmLogKeepsThreadsTimesAndFailures) {
  const Recording log = read(kRmmLog);
  const std::vector<RecordedEvent> expected = {
      {.address = 0x7f00, .bytes = 4096},
      {.nanoseconds = 20'000,
       .address = 0x9f00,
       .bytes = 100,
       .block = 1,
       .stream = 1,
       .thread = 1},
      {.nanoseconds = 20'000, .address = 0x7f00, .bytes = 4096, .stream = 2, .op = Op::free},
      {.nanoseconds = 1'000'020'000, .bytes = UINT64_MAX - 15, .thread = 1, .op = Op::failure},
      {.nanoseconds = 1'500'020'000,
       .address = 0x7f00,
       .bytes = 8,
       .block = 2,
       .stream = 1,
       .thread = 1}};
  EXPECT_EQ(log.events, expected);
  EXPECT_EQ(log.threads, 2U);
  EXPECT_EQ(log.streams, 3U);
  EXPECT_TRUE(log.has_times);
  EXPECT_FALSE(log.has_layout || log.cut_off);
  EXPECT_EQ(read("run 3\r\n" + replaced(replaced(kRmmLog, ',', ";"), '.', ",")).events, expected);
}

TEST_F(TraceReader, AnRmmLogCutInItsLastRowOpensUpToThatRow) {
  const std::size_t last_row = kRmmLog.rfind("4125");
  for (std::size_t size = last_row + 1; size <= kRmmLog.rfind(',') + 1; ++size) {
    const Recording log = read(kRmmLog.substr(0, size));
    EXPECT_EQ(log.events.size(), 4U) << size;
    EXPECT_TRUE(log.cut_off) << size;
  }
  EXPECT_EQ(read(kRmmLog.substr(0, kRmmLog.size() - 2)).events.size(), 4U);
}

TEST_F(TraceReader, ALogBegunMidRunHasItsEarlierBlocksLiveFromTheStart) {
  for (const std::string header : {"Action,Pointer,Size\n", "op,id,bytes\n"}) {
    const std::string start = header + "allocate,0x10,100\nfree,0x10,100\nfree,0x20,7\n";
    const Recording log = read(start + "allocate,0x20,3\nfree,0x30,20\n");
    EXPECT_TRUE(is_consistent(log));
    ASSERT_EQ(log.events.size(), 7U);
    EXPECT_EQ(log.events[1].bytes, 20U);
    EXPECT_EQ(log.peak_live_bytes, 127U);
    EXPECT_THAT(log.notes, ElementsAre(HasSubstr("mid-run: from line 4 on it frees 2 blocks")));
    EXPECT_THAT(error(start + "free,0x10,100\n"), HasSubstr(":5: free of the unknown"));
    EXPECT_THAT(error(start + "free,0x20,7\n"), HasSubstr(":5: free of the unknown"));
  }
}

TEST_F(TraceReader, ABadRmmRowNamesFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1,0.5,allocate,0x10,8,0", R"(the pointer "0x10" is still live from line 2)"},
      {"1,0.5,allocate,0x20,-8,0", R"(the size "-8" is negative)"},
      {"1,0.5,allocate,1.4E+14,8,0", R"(the pointer "1.4E+14" is not like 0x)"},
      {"1,noon,allocate,0x20,8,0", R"(the time "noon" is not like)"},
      {"#REF!,0.5,allocate,0x20,8,0", R"(the thread "#REF!" is not a whole number)"},
      {"1,0.5,grow,0x20,8,0", R"(the action "grow" is not)"},
      {"1,0.5,allocate,0x20,8", "the stream is missing"},
  };
  const std::string start = kRmmHeader + "1,0.25,allocate,0x10,8,0\n";
  for (const auto& [row, cause] : cases) {
    EXPECT_THAT(error(start + row + "\n"), HasSubstr("/t.csv:3: " + cause));
  }
}

TEST_F(TraceReader, LiveBytesDoNotWrapAround) {
  std::string text = kHeader;
  for (int i = 0; i < 65536; ++i) text += "alloc," + std::to_string(i) + ",281474976710656,0\n";
  EXPECT_THAT(error(text), HasSubstr(":65537: the live sizes add up"));
}

TEST_F(TraceReader, DamagedFilesGiveAConsistentTraceOrAPrintableError) {
  constexpr std::string_view kAlphabet = "\",;\t\r\n #.-+09af\xff\xc2\xa0\x1b";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text = round % 2 == 0 ? kSample : kRmmLog;
    for (int edit = 0; edit <= round % 3; ++edit) {
      const std::size_t at = random() % text.size();
      const std::size_t removed = random() % 3;
      text.replace(at, removed, 1, kAlphabet[random() % kAlphabet.size()]);
    }
    try {
      ASSERT_TRUE(is_consistent(read(text))) << printable(text);
    } catch (const TraceError& error) {
      ASSERT_EQ(printable(error.what()), error.what());
    }
  }
}

}  // namespace
}  // namespace warmpool
