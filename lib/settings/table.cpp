// The one table from which fields, flags and variables get their names, parsers and help.
#include "settings/table.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <stdexcept>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/paths.hpp"
#include "base/printable.hpp"
#include "settings/frameworks.hpp"
#include "settings/spelling.hpp"
#include "settings/values.hpp"

namespace warmpool {
namespace settings {
namespace {

using Text = std::string_view;

struct Row {
  Text name;
  Text kind_of_value;  // Empty for a switch.
  Text help;
  void (*parse)(Settings&, Text);
  std::string (*print)(const Settings&);
};

constexpr Text kPrefix = "WARMPOOL_";
constexpr std::array<Text, 5> kLevels = {"off", "error", "warn", "info", "debug"};

Backing parse_backing(Text text) {
  if (is_one_of(text, {"mapped"})) return Backing::mapped;
  if (is_one_of(text, {"whole"})) return Backing::whole;
  if (is_one_of(text, {"auto", "automatic"})) return Backing::automatic;
  throw std::invalid_argument("expected auto, mapped or whole");
}

std::optional<Amount> parse_limit(Text text) {
  if (is_one_of(text, {"none", "off", "unlimited"})) return std::nullopt;
  const Amount limit = parse_large_amount(text);
  if (limit.as_share() ? *limit.as_share() == 0 : limit.bytes_of(0) == 0) {
    throw std::invalid_argument("nothing fits in zero bytes; write none for no limit");
  }
  return limit;
}

std::optional<Bytes> parse_page_size(Text text) {
  if (is_one_of(text, {"auto"})) return std::nullopt;
  const Bytes size = parse_bytes(text);
  if (size < 2 * kMiB || size > kGiB || !std::has_single_bit(size)) {
    throw std::invalid_argument("expected auto, or a power of two from 2MiB to 1GiB");
  }
  return size;
}

std::optional<unsigned> parse_copy_threads(Text text) {
  if (is_one_of(text, {"auto"})) return std::nullopt;
  unsigned count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 1 || count > 64) {
    throw std::invalid_argument("expected auto, or a number from 1 to 64");
  }
  return count;
}

unsigned parse_mode(Text text) {
  unsigned mode = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), mode, 8);
  if (error != std::errc() || end != text.data() + text.size() || mode > 0777 ||
      (mode & 0600) != 0600) {
    throw std::invalid_argument(
        "expected octal permissions that let the owner read and write, such as 0640");
  }
  return mode;
}

std::string print_mode(unsigned mode) {
  std::array<char, 16> digits{'0'};
  return {digits.data(), std::to_chars(&digits[1], &digits.back(), mode, 8).ptr};
}

std::optional<Bytes> parse_stacks(Text text) {
  if (is_one_of(text, {"off", "none", "no", "false"})) return std::nullopt;
  if (is_one_of(text, {"on", "yes", "true"})) return kMiB;
  const Bytes every = is_one_of(text, {"all"}) ? 1 : parse_bytes(text);
  return every != 0 ? std::optional(every) : std::nullopt;
}

bool means_no_file(Text text) { return is_one_of(text, {"", "off", "none", "no", "false", "0"}); }

void refuse_dash(Text text) {
  if (text != "-") return;
  throw std::invalid_argument("give the name of a file, or /dev/stdout for standard output");
}

// Returns nothing for no file. "./none" and "./on" name files.
std::string parse_file(Text text) {
  if (is_one_of(text, {"on", "yes", "true", "1"})) {
    throw std::invalid_argument("this is no switch, so give the name of a file; ./" +
                                std::string(text) + " is a file of that name");
  }
  refuse_dash(text);
  return std::string(means_no_file(text) ? "" : text);
}

std::string oom_snapshot_of(Text text) {
  if (means_no_file(text)) return "off";
  return is_one_of(text, {"auto", "on", "yes", "true", "1"}) ? "auto" : std::string(text);
}

FreeMode parse_free_mode(Text text) {
  if (is_one_of(text, {"wait"})) return FreeMode::wait;
  if (is_one_of(text, {"deferred"})) return FreeMode::deferred;
  throw std::invalid_argument("expected wait or deferred");
}

template <bool Settings::*Field>
constexpr Row switch_row(Text name, Text help) {
  return {name, "", help, [](Settings& s, Text text) { s.*Field = parse_switch(text); },
          [](const Settings& s) { return print_switch(s.*Field); }};
}

template <std::string Settings::*Field>
constexpr Row text_row(Text name, Text kind_of_value, Text help) {
  return {name, kind_of_value, help, [](Settings& s, Text text) { s.*Field = text; },
          [](const Settings& s) { return s.*Field; }};
}

template <std::string Settings::*Field>
constexpr Row file_row(Text name, Text help, Text kind_of_value = "FILE") {
  return {name, kind_of_value, help, [](Settings& s, Text text) { s.*Field = parse_file(text); },
          [](const Settings& s) { return s.*Field; }};
}

template <std::optional<Amount> Settings::*Field>
constexpr Row limit_row(Text name, Text help) {
  return {name, "SIZE", help, [](Settings& s, Text text) { s.*Field = parse_limit(text); },
          [](const Settings& s) { return s.*Field ? print_large_amount(*(s.*Field)) : "none"; }};
}

LogLevel parse_level(Text text) {
  if (is_one_of(text, {"warning"})) return LogLevel::warn;
  const auto* level = std::find(kLevels.begin(), kLevels.end(), lowered(text));
  if (level == kLevels.end())
    throw std::invalid_argument("expected off, error, warn, info or debug");
  return static_cast<LogLevel>(level - kLevels.begin());
}

constexpr std::array kTable = {
    Row{"backing", "NAME", "where memory comes from: auto, mapped or whole",
        [](Settings& s, Text text) { s.backing = parse_backing(text); },
        [](const Settings& s) -> std::string {
          if (s.backing == Backing::automatic) return "auto";
          return s.backing == Backing::mapped ? "mapped" : "whole";
        }},
    limit_row<&Settings::limit>(
        "limit",
        "the most that the pool may reserve: a size such as 8GiB, a share such as 50%, or none"),
    Row{"headroom", "SIZE", "device memory to leave free for others: a size or a share",
        [](Settings& s, Text text) {
          s.headroom = is_one_of(text, {"none", "off"}) ? 0 : parse_large_amount(text);
        },
        [](const Settings& s) { return print_large_amount(s.headroom); }},
    Row{"idle-release", "TIME",
        "give back finished memory unused for this long: a time such as 30s, or off",
        [](Settings& s, Text text) {
          s.idle_release = is_one_of(text, {"off", "none", "never"})
                               ? std::nullopt
                               : std::optional(parse_duration(text));
        },
        [](const Settings& s) { return s.idle_release ? print_duration(*s.idle_release) : "off"; }},
    switch_row<&Settings::compact>(
        "compact", "move idle pages rather than grow past 1.02 times the peak of live bytes"),
    switch_row<&Settings::check>(
        "check", "exact, uncached blocks for compute-sanitizer; poisons frees and lists leaks"),
    Row{"page-size", "SIZE", "the unit in which the mapped backing grows: auto, or 2MiB to 1GiB",
        [](Settings& s, Text text) { s.page_size = parse_page_size(text); },
        [](const Settings& s) { return s.page_size ? print_bytes(*s.page_size) : "auto"; }},
    Row{"thread-cache", "SIZE",
        "the most small blocks that one thread keeps for one stream: a size",
        [](Settings& s, Text text) { s.thread_cache = parse_large_bytes(text, kKiB); },
        [](const Settings& s) { return print_large_amount(s.thread_cache); }},
    Row{"unfenced-budget", "SIZE",
        "the most freed memory that may be without a fence: a size or a share",
        [](Settings& s, Text text) { s.unfenced_budget = parse_large_amount(text); },
        [](const Settings& s) { return print_large_amount(s.unfenced_budget); }},
    limit_row<&Settings::pinned_limit>(
        "pinned-limit", "the most host memory that the pool may pin: a size, a share, or none"),
    limit_row<&Settings::managed_limit>(
        "managed-limit",
        "the most managed memory that the pool may hold: a size, a share, or none"),
    Row{"copy-threads", "N", "how many threads stage a copy, the caller included: auto, or 1 to 64",
        [](Settings& s, Text text) { s.copy_threads = parse_copy_threads(text); },
        [](const Settings& s) {
          return s.copy_threads ? std::to_string(*s.copy_threads) : "auto";
        }},
    file_row<&Settings::warm_up>(
        "warm-up", "a profile to warm up from, or a size to reserve, at the first allocation",
        "FILE|SIZE"),
    file_row<&Settings::save_profile>("save-profile", "a file to save a profile to at the end"),
    switch_row<&Settings::publish>("publish", "let `warmpool stats` and `top` see the pool"),
    text_row<&Settings::publish_folder>("publish-folder", "FOLDER", "the folder to publish in"),
    Row{"publish-mode", "MODE", "who may read what is published: octal permissions such as 0640",
        [](Settings& s, Text text) { s.publish_mode = parse_mode(text); },
        [](const Settings& s) { return print_mode(s.publish_mode); }},
    Row{"stacks", "[WHICH]",
        "keep call stacks: on (a sample), all, off, or the size from which every block has one",
        [](Settings& s, Text text) { s.stacks = parse_stacks(text); },
        [](const Settings& s) -> std::string {
          if (!s.stacks) return "off";
          return *s.stacks <= 1 ? "all" : print_bytes(*s.stacks);
        }},
    file_row<&Settings::snapshot_at_exit>("snapshot-at-exit",
                                          "a file to save a snapshot to at the end"),
    Row{"snapshot-on-oom", "FILE",
        "where to save a snapshot when memory runs out: a file, auto or off",
        [](Settings& s, Text text) {
          refuse_dash(text);
          s.snapshot_on_oom = oom_snapshot_of(text);
        },
        [](const Settings& s) { return oom_snapshot_of(s.snapshot_on_oom); }},
    file_row<&Settings::record>("record", "a file to record a trace of every call to"),
    Row{"free", "MODE", "preload: whether cudaFree waits for the device: wait or deferred",
        [](Settings& s, Text text) { s.free = parse_free_mode(text); },
        [](const Settings& s) -> std::string {
          return s.free == FreeMode::wait ? "wait" : "deferred";
        }},
    switch_row<&Settings::stage_copies>(
        "stage-copies", "preload: stage large pageable copies through pinned memory"),
    switch_row<&Settings::zero>("zero", "preload: fill each new block with zeros"),
    switch_row<&Settings::early_start>("early-start",
                                       "preload: start CUDA in the background before main"),
    switch_row<&Settings::observe>("observe",
                                   "preload: pool nothing, and say what pooling could save"),
    switch_row<&Settings::summary>("summary", "print at exit the hits and misses, and what to try"),
    Row{"log-level", "LEVEL", "how much to log: off, error, warn, info or debug",
        [](Settings& s, Text text) { s.log_level = parse_level(text); },
        [](const Settings& s) {
          return std::string(
              kLevels.at(static_cast<std::size_t>(s.log_level.value_or(LogLevel::warn))));
        }},
    Row{"log-file", "FILE", "a file to append the log to, in place of stderr",
        [](Settings& s, Text text) {
          s.log_file = is_one_of(text, {"stderr"}) ? "" : parse_file(text);
        },
        [](const Settings& s) { return s.log_file; }},
    text_row<&Settings::driver>(
        "driver", "LIBRARY", "cuda, sim (the simulated driver), or the path of a driver library"),
};

std::string variable_of(const Row& row) {
  std::string variable(kPrefix);
  for (const char letter : row.name) {
    variable += letter == '-' ? '_' : static_cast<char>(letter - 'a' + 'A');
  }
  return variable;
}

const Row& row_named(Text name) {
  std::string wanted = lowered(bare(name));
  std::replace(wanted.begin(), wanted.end(), '_', '-');
  std::string known;
  for (const Row& row : kTable) {
    if (row.name == wanted) return row;
    known += (known.empty() ? "" : ", ") + std::string(row.name);
  }
  fail(Code::invalid_value, "there is no setting " + excerpt(name) + "\n  there are: " + known);
}

void parse(const Row& row, Settings& settings, Text value, const std::string& source) {
  try {
    row.parse(settings, bare(value));
  } catch (const std::invalid_argument& error) {
    fail(Code::invalid_value,
         "bad value " + excerpt(value) + " for " + source + ": " + error.what());
  }
}

// Returns the end of a message about a variable that is not known.
std::string hint_for(Text unknown) {
  std::vector<std::string> names = {std::string(Text(kPythonVariable).substr(kPrefix.size()))};
  for (const Row& row : kTable) names.push_back(variable_of(row).substr(kPrefix.size()));
  const auto nearest = nearest_name(unknown.substr(kPrefix.size()), names);
  return nearest ? "did you mean " + std::string(kPrefix) + *nearest + "?"
                 : "`warmpool doctor` lists the settings";
}

// A misspelt variable would otherwise be ignored in silence.
void warn_of_unknown_variables() {
  static std::atomic<bool> warned = false;  // Relaxed would do: it guards no data.
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const Text name = Text(*entry).substr(0, Text(*entry).find('='));
    if (!name.starts_with(kPrefix) || name.starts_with("WARMPOOL_SIM_")) continue;
    const bool known = name == kPythonVariable ||
                       std::any_of(kTable.begin(), kTable.end(),
                                   [&](const Row& row) { return variable_of(row) == name; });
    if (!known && !warned.exchange(true)) {
      log::write(LogLevel::warn,
                 excerpt(name) + " is not a setting, and is ignored; " + hint_for(name));
    }
  }
}

}  // namespace

void validate(const Settings& settings) {
  Settings copy;
  for (const Row& row : kTable) {
    const std::string value = row.print(settings);
    // A field may say "no bound" with SIZE_MAX, which nobody would type.
    if (value != print_bytes(SIZE_MAX) || row.name == "page-size") {
      parse(row, copy, value, std::string(row.name));
    }
  }
}

std::string_view kind_of_value(std::string_view name) { return row_named(name).kind_of_value; }

void apply_to_log(const Settings& settings) {
  if (!settings.log_file.empty()) log::set_file(paths::expand(settings.log_file));
  if (settings.log_level) log::set_level(*settings.log_level);
  warn_of_unknown_variables();
}

}  // namespace settings

Settings Settings::from_environment() { return settings::changed_by_environment({}); }

Settings settings::changed_by_environment(Settings defaults) {
  for (const Row& row : kTable) {
    const std::string variable = variable_of(row);
    const char* value = std::getenv(variable.c_str());  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr && !bare(value).empty()) parse(row, defaults, value, variable);
  }
  return defaults;
}

void Settings::set(std::string_view name, std::string_view value) {
  const settings::Row& row = settings::row_named(name);
  parse(row, *this, value, std::string(row.name));
}

std::string Settings::get(std::string_view name) const {
  return settings::row_named(name).print(*this);
}

std::vector<SettingInfo> list_settings() {
  std::vector<SettingInfo> rows;
  rows.reserve(settings::kTable.size());
  for (const settings::Row& row : settings::kTable) {
    rows.push_back({std::string(row.name), variable_of(row), std::string(row.help),
                    row.kind_of_value.empty()});
  }
  return rows;
}

}  // namespace warmpool
