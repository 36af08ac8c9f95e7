// The page in a real browser, on local files only.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/shell_word.hpp"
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
    "--host-resolver-rules='MAP * ~NOTFOUND' --window-size=500,900 --user-data-dir=profile "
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
    return seen;
  }
};

TEST_F(ReportInBrowser, ShowsTheFiguresAndTheMapFollowsTheChosenMoment) {
  Script script = out_of_memory();
  script.recording.pools.push_back({MemoryKind::pinned, 0, "", "slabs", 64 * kGiB});
  script.pool = 1;
  script.add(Op::reserve, 0, 8 * kMiB);
  script.allocate(0, 5 * kMiB);
  Json seen = open(script.report());
  EXPECT_EQ(seen["headline"], "Out of memory: asked for 2.0 GiB with 3.0 GiB live");
  EXPECT_THAT(Rows(seen["holders"]),
              ElementsAre(HasSubstr("cache512.0 MiB from growgrow|2.0 GiB|2|67%"),
                          HasSubstr("load_model\nmain|1.0 GiB|1|33%")));
  EXPECT_THAT(Rows(seen["failures"]), ElementsAre("logits|2.0 GiB|3.0 GiB|5 µs"));
  EXPECT_THAT(Rows(seen["slow"]), ElementsAre(HasSubstr("allocate 1.0 GiB|700 ns|0|2 µs")));
  EXPECT_THAT(Rows(seen["leaks"]), ElementsAre(HasSubstr("1.0 GiB|1|100%")));
  EXPECT_EQ(seen["last_headline"], "5.0 MiB live at the peak, 8.0 MiB reserved");

  EXPECT_EQ(seen["first"]["caption"],
            "Address map at 4 µs (the peak): 3.0 GiB live, 4.0 GiB reserved");
  EXPECT_EQ(seen["first"]["detail"], "cache: 1.5 GiB at 0x7f0040000000");
  EXPECT_EQ(seen["clicked"]["caption"], "Address map at 7 µs: 1.0 GiB live, 4.0 GiB reserved");
  EXPECT_EQ(seen["clicked"]["detail"], "Reserved, and free.");
  EXPECT_NEAR(seen["first"]["coloured"].get<double>() / seen["clicked"]["coloured"].get<double>(),
              3, 0.1);
  EXPECT_EQ(seen["keyed"]["caption"], "Address map at 2 µs: 1.0 GiB live, 4.0 GiB reserved");
  EXPECT_THAT(std::string(seen["stepped"]), HasSubstr("weights: 1.0 GiB at 0x7f0000000000"));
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

TEST_F(ReportInBrowser, ASnapshotShowsItsErrorFirst) {
  Json seen = open(report_on(failed_snapshot(), "a.json"));
  EXPECT_THAT(std::string(seen["text"]),
              testing::StartsWith("Out of memory with 3.0 GiB live, 4.0 GiB reserved"
                                  "cannot allocate 2.0 GiB\n  <b>\\x1b[2J"));
  EXPECT_THAT(std::string(seen["text"]), HasSubstr("4.0 GiB used outside the pool"));
  EXPECT_EQ(seen["first"]["detail"], "cache: 2.0 GiB at 0x7f0040000000");
}

}  // namespace
}  // namespace warmpool::report
