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
      {"realloc,2,8,0", R"(the op "realloc" is neither alloc nor free)"},
      {R"(alloc,"2,8,0)", "a quote is not closed"},
      {std::string(kMaxTraceRowBytes + 1, 'x'), "the row is longer than the limit of 64 KiB"},
  };
  const std::string start = kHeader + "alloc,1,8,0\r\n\n";
  for (const auto& [row, cause] : cases) {
    EXPECT_THAT(error(start + row), HasSubstr("/t.csv:4: " + cause));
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

TEST_F(TraceReader, ABadRmmRowNamesFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1,0.5,free,0x20,8,0", R"(free of the unknown pointer "0x20")"},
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
