// The page in a real browser, on local files only.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/shell_word.hpp"
#include "base/text.hpp"
#include "formats/trace/trace.hpp"
#include "report/page.hpp"
#include "report/script.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool::report {
namespace {

using Json = nlohmann::json;
using Rows = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Its sandbox cannot start as root, or in most containers.
constexpr const char* kChromium =
    "timeout 200 chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage "
    "--disable-background-networking --disable-component-update --no-first-run "
    "--host-resolver-rules='MAP * ~NOTFOUND' --window-size=1100,900 --user-data-dir=profile "
    "--dump-dom page.html >dom 2>log";

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); at += text[at] == '%' ? 3U : 1U) {
    decoded += text[at] != '%'
                   ? text[at]
                   : static_cast<char>(std::stoi(std::string(text.substr(at + 1, 2)), nullptr, 16));
  }
  return decoded;
}

class ReportInBrowser : public testing::Test {
 protected:
  void SetUp() override {
    if (std::system("command -v chromium >/dev/null") != 0) GTEST_SKIP() << "needs chromium";
  }

  // What probe.js saw.
  static Json open(const Report& report) {
    std::string page = to_page(report);
    page.insert(page.find("</head>"), "<script>" + read_file(WARMPOOL_PROBE, kMiB) + "</script>");
    const ScratchFolder folder;
    static_cast<void>(folder.write("page.html", page));
    const std::string line = "cd " + shell_word(folder.path()) + " && HOME=$PWD " + kChromium;
    EXPECT_EQ(std::system(line.c_str()), 0) << folder.read("log");

    const std::string dom = folder.read("dom");
    const std::string start = "<body><p id=\"seen\">";
    if (dom.find(start) == std::string::npos) throw std::runtime_error("the probe did not finish");
    const std::size_t begin = dom.find(start) + start.size();
    Json seen = Json::parse(percent_decoded(dom.substr(begin, dom.find('<', begin) - begin)));
    EXPECT_EQ(seen["problems"], Json::array());
    EXPECT_EQ(seen["injected"], false);
    EXPECT_EQ(seen["overflows"], false);
    EXPECT_EQ(seen["narrow"]["overflows"], false);
    return seen;
  }
};

TEST_F(ReportInBrowser, ShowsTheFiguresAndTheMapFollowsTheChosenMoment) {
  Script script = out_of_memory();
  script.recording.pools.push_back({MemoryKind::pinned, 0, "", "slabs", 64 * kGiB});
  script.recording.thread_names = {"loader"};
  script.pool = 1;
  script.add(Op::reserve, 0, 8 * kMiB);
  script.allocate(0, 5 * kMiB);
  Json seen = open(script.report());
  EXPECT_THAT(Rows(seen["holders"]),
              ElementsAre("cache512.0 MiB, from growgrow |2.0 GiB|2.0 GiB|–|2|67%",
                          HasSubstr("main |1.0 GiB|1.0 GiB|1.0 GiB|1|33%")));
  EXPECT_THAT(Rows(seen["failures"]), ElementsAre("logits|1|2.0 GiB|5 µs|3.0 GiB|5 µs"));
  EXPECT_THAT(Rows(seen["slow"]), ElementsAre(HasSubstr("allocate 1.0 GiB|700 ns|loader|2 µs")));
  EXPECT_THAT(Rows(seen["sizes"]), ElementsAre(to_text(9 * kGiB / 4), to_text(11 * kGiB / 4)));
  EXPECT_EQ(seen["last_headline"], "5.0 MiB live at the peak, 8.0 MiB reserved");

  EXPECT_EQ(seen["first"]["caption"], "At 4 µs (the peak): 3.0 GiB live, 4.0 GiB reserved");
  EXPECT_EQ(seen["first"]["detail"], "cache: 1.5 GiB at 0x7f0040000000");
  EXPECT_EQ(seen["clicked"]["caption"], "At 7 µs: 1.0 GiB live, 4.0 GiB reserved");
  EXPECT_EQ(seen["clicked"]["detail"], "Reserved, and free.");
  EXPECT_NEAR(seen["first"]["coloured"].get<double>() / seen["clicked"]["coloured"].get<double>(),
              3, 0.1);
  EXPECT_EQ(seen["keyed"]["caption"], "At 2 µs: 1.0 GiB live, 4.0 GiB reserved");
  EXPECT_THAT(std::string(seen["stepped"]), HasSubstr("weights: 1.0 GiB at 0x7f0000000000"));
}

TEST_F(ReportInBrowser, ALeakShowsInTheHeadlineTheChartTheTablesAndTheFlameGraph) {
  Json seen = open(leaking_job(250).report());
  EXPECT_THAT(std::string(seen["headline"]),
              HasSubstr(R"x("evaluate (train.py:88)" keeps growing)x"));
  EXPECT_THAT(std::string(seen["text"]), HasSubstr("GPU-5fd4 · bus 00000000:1B:00.0"));
  EXPECT_THAT(Rows(seen["growing"]),
              ElementsAre(testing::AllOf(testing::StartsWith("evaluate (train.py:88)"),
                                         HasSubstr("MiB a second"))));
  EXPECT_THAT(Rows(seen["failures"]), ElementsAre(HasSubstr("|79|1.0 GiB to 1.5 GiB|51.6 s|")));
  EXPECT_EQ(seen["own_frames"][0], "evaluate /job/train.py:88");

  EXPECT_THAT(Rows(seen["bands"]), testing::IsSupersetOf({"--reserved", "--c1", "--c0"}));
  EXPECT_THAT(Rows(seen["labels"]), testing::IsSupersetOf({"0", "10 s", "50 s", "limit 8.0 GiB",
                                                           "first failure, 51.6 s"}));
  EXPECT_THAT(Rows(seen["zoomed_labels"]), testing::Contains("45 s"));
  EXPECT_THAT(Rows(seen["zoomed_labels"]), Not(testing::Contains("10 s")));

  const Rows to_the_leak = {"all live blocks · 7.0 GiB", "<module> (train.py:120) · 7.0 GiB",
                            "evaluate (train.py:88) · 5.0 GiB"};
  EXPECT_THAT(Rows(seen["flames"]), ElementsAre(to_the_leak[0], to_the_leak[1], to_the_leak[2],
                                                "load (model.py:12) · 2.0 GiB"));
  EXPECT_EQ(Rows(seen["widened_flames"]), to_the_leak);
  EXPECT_LT(seen["narrow"]["height"].get<int>(), 4000);
}

TEST_F(ReportInBrowser, HostileTagsStayTextAndACutOffTraceIsNotAccusedOfLeaks) {
  Script script = with_hostile_tags();
  script.recording.cut_off = true;
  Json seen = open(script.report());
  for (const auto& [tag, shown] : kHostileTags) {
    EXPECT_THAT(Rows(seen["holders"]), testing::Contains(testing::StartsWith(shown)));
  }
  EXPECT_THAT(std::string(seen["text"]), HasSubstr("need not be leaks"));
  EXPECT_THAT(std::string(seen["text"]), Not(HasSubstr("Never freed")));
}

TEST_F(ReportInBrowser, ACsvTraceSaysWhatIsModelled) {
  Recording recording = read_recording(WARMPOOL_TRACES "/cupy_radar.csv.zst");
  Json seen = open(Analysis(recording).report("radar.csv", 0));
  EXPECT_THAT(std::string(seen["headline"]), testing::StartsWith("1.0 GiB live at the peak"));
  EXPECT_THAT(std::string(seen["text"]), HasSubstr("reserved bytes and the map are modelled"));
  EXPECT_THAT(std::string(seen["text"]), HasSubstr("An estimate"));
}

TEST_F(ReportInBrowser, ASnapshotShowsItsDiagnosisAndItsError) {
  Json seen = open(report_on(failed_snapshot(), "a.json"));
  EXPECT_THAT(std::string(seen["headline"]), HasSubstr("limit is 4.0 GiB"));
  EXPECT_THAT(std::string(seen["text"]), HasSubstr("cannot allocate 2.0 GiB\n  <b>\\x1b[2J"));
  EXPECT_THAT(std::string(seen["text"]), HasSubstr("4.0 GiB used outside the pool"));
  EXPECT_EQ(seen["first"]["detail"], "cache: 2.0 GiB at 0x7f0040000000");
}

}  // namespace
}  // namespace warmpool::report
