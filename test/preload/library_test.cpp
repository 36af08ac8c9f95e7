// What the built library gives to a process, and what it asks of it.
#include <iterator>
#include <set>
#include <sstream>

#include "preload/clients.hpp"
#include "preload/hook/hook_list.hpp"

namespace warmpool {
namespace {

// The words of each line.
std::vector<Words> read_elf(const char* option) {
  std::istringstream text(
      run({}, {WARMPOOL_READELF, "--wide", option, WARMPOOL_PRELOAD}, {"LC_ALL=C"}).out);
  std::vector<Words> lines;
  for (std::string line; std::getline(text, line);) {
    std::istringstream words(line);
    lines.emplace_back(std::istream_iterator<std::string>(words),
                       std::istream_iterator<std::string>());
  }
  return lines;
}

constexpr std::size_t kBinding = 4;
constexpr std::size_t kSection = 6;
constexpr std::size_t kName = 7;

TEST(PreloadLibrary, ExportsOnlyItsHooks) {
#define WARMPOOL_SYMBOL(name, revision, twin, version, handler) std::string(#name #revision #twin),
  const std::set<std::string> hooks = {WARMPOOL_HOOKS(WARMPOOL_SYMBOL) "dlsym", "dlopen", "dlmopen",
                                       "__asan_default_options"};
#undef WARMPOOL_SYMBOL
  std::set<std::string> exported;
  for (const Words& line : read_elf("--dyn-syms")) {
    if (line.size() > kName && line[0] != "Num:" && line[kBinding] != "LOCAL" &&
        line[kSection] != "UND") {
      exported.insert(line[kName]);
    }
  }
  EXPECT_THAT(exported, testing::ContainerEq(hooks));
}

TEST(PreloadLibrary, NeedsOnlyGlibc) {
  Words needed;
  for (const Words& line : read_elf("--dynamic")) {
    if (line.size() < 2) continue;
    EXPECT_THAT(line[1], testing::Not(testing::AnyOf("(RPATH)", "(RUNPATH)")));
    if (line[1] == "(NEEDED)") needed.push_back(line.back());
  }
  EXPECT_THAT(needed, testing::Contains("[libdl.so.2]"));
  EXPECT_THAT(needed,
              testing::Each(testing::ContainsRegex("^.(lib(c|m|dl|pthread)\\.so|ld-linux)")));
}

TEST(PreloadLibrary, NeedsNothingNewerThanGlibc228) {
  int versioned = 0;
  for (const Words& line : read_elf("--dyn-syms")) {
    const auto at = line.size() > kName ? line[kName].find("@GLIBC_2.") : std::string::npos;
    if (at == std::string::npos) continue;
    ++versioned;
    EXPECT_LE(std::stoi(line[kName].substr(at + 9)), 28)
        << line[kName] << ": see lib/preload/old_glibc";
  }
  EXPECT_GT(versioned, 0);
}

}  // namespace
}  // namespace warmpool
