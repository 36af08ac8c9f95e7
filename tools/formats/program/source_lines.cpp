#include "formats/program/source_lines.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <sstream>

#include "base/text.hpp"
#include "record/call_site.hpp"
#include "record/elf_file.hpp"

namespace warmpool {
namespace {

// A process keeps 3,000 stacks, which share most of their frames. These limits keep a file that
// names many more from taking long, and the offsets within the limit on one argument's length.
constexpr std::size_t kMostModulesRead = 64;
constexpr std::size_t kMostOffsetsAsked = 6000;
constexpr std::size_t kLongestOffset = 18;
constexpr std::size_t kMostInlined = 32;
constexpr std::size_t kLongestFunction = 400;

using FramesAtOffset = std::vector<std::string>;
using Questions = std::vector<std::pair<std::string_view, FramesAtOffset*>>;

std::string in_single_quotes(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

std::string output_of(const std::string& command) {
  const auto close = [](FILE* pipe) { pclose(pipe); };
  const std::unique_ptr<FILE, decltype(close)> pipe(popen(command.c_str(), "re"), close);
  std::string output;
  std::array<char, 4096> part{};
  while (const std::size_t got = pipe ? std::fread(part.data(), 1, part.size(), pipe.get()) : 0) {
    output.append(part.data(), got);
  }
  return output;
}

// For each offset addr2line prints the offset, and then a function and a place for each call.
void ask_addr2line(const std::string& module, const Questions& questions) {
  // Without its list of servers, addr2line fetches nothing from the network.
  std::string command = "DEBUGINFOD_URLS= addr2line -aCfi -e " + in_single_quotes(module);
  for (const auto& question : questions) command.append(" ").append(question.first);
  std::istringstream lines(output_of(command + " 2>/dev/null </dev/null"));
  std::size_t answered = 0;
  for (std::string function, place; std::getline(lines, function);) {
    if (function.starts_with("0x")) {
      ++answered;
      continue;
    }
    if (!std::getline(lines, place) || answered == 0 || answered > questions.size()) return;
    FramesAtOffset& frames = *questions[answered - 1].second;
    place.resize(std::min(place.rfind(" (discriminator "), place.size()));
    if (place.ends_with(":?") || place.ends_with(":0") || frames.size() == kMostInlined) continue;
    if (function.size() > kLongestFunction) function = short_function(function);
    frames.push_back(
        formatted("{} ({})", function, std::filesystem::path(place).lexically_normal().string()));
  }
}

std::vector<Label*> pointers_to(std::vector<Label>& labels) {
  std::vector<Label*> pointers;
  pointers.reserve(labels.size());
  for (Label& label : labels) pointers.push_back(&label);
  return pointers;
}

}  // namespace

void SourceLines::add_to(std::vector<Label>& labels) { add_to_each(pointers_to(labels)); }

void SourceLines::add_to(Snapshot& snapshot) {
  std::vector<Label*> labels = pointers_to(snapshot.labels);
  for (PoolSnapshot& pool : snapshot.pools) {
    for (diagnosis::Holder& holder : pool.growing) labels.push_back(&holder.label);
    if (!pool.last_failure) continue;
    for (diagnosis::Holder& holder : pool.last_failure->holders) labels.push_back(&holder.label);
  }
  add_to_each(labels);
}

void SourceLines::add_to_each(const std::vector<Label*>& labels) {
  std::map<std::pair<std::string, std::string>, Questions> by_module;
  for (const Label* label : labels) {
    for (const std::string& frame : label->stack) {
      if (parts_of_frame(frame).build.empty()) continue;
      const auto [entry, is_new] = known_.try_emplace(frame);
      const FrameParts parts = parts_of_frame(entry->first);
      if (!is_new || !parts.path.starts_with('/') || parts.offset.size() > kLongestOffset) continue;
      Questions& questions = by_module[{std::string(parts.path), std::string(parts.build)}];
      if (questions.size() < kMostOffsetsAsked)
        questions.emplace_back(parts.offset, &entry->second);
    }
  }
  std::size_t modules_read = 0;
  for (const auto& [module, questions] : by_module) {
    const auto& [path, build] = module;
    std::error_code ignored;
    if (path.find('\0') != std::string::npos || !std::filesystem::is_regular_file(path, ignored)) {
      continue;
    }
    if (ElfFile(path).debug_build() == build && modules_read++ < kMostModulesRead) {
      ask_addr2line(path, questions);
    }
  }
  if (known_.empty()) return;
  for (Label* label : labels) {
    std::vector<std::string> stack;
    for (std::string& frame : label->stack) {
      const auto found = known_.find(frame);
      if (found == known_.end() || found->second.empty()) {
        stack.push_back(std::move(frame));
      } else {
        stack.insert(stack.end(), found->second.begin(), found->second.end());
      }
    }
    label->stack = std::move(stack);
  }
}

}  // namespace warmpool
