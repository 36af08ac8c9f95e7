#include "command/words.hpp"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <span>

#include "command/mistakes.hpp"
#include "command/setting_flags.hpp"

namespace warmpool::command {
namespace {

bool is_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

std::string flag_in(const std::string& word) {
  return word.substr(0, word.starts_with("--") ? word.find('=') : 2);
}

// Whether the first of the words `after` a flag that may stand alone is its value.
bool has_optional_value(const CLI::Option& flag, std::span<const std::string> after, bool runs) {
  // The last word of `run` is its program, even if that is `true`.
  if (after.size() <= (runs ? 1U : 0U) || is_flag(after[0])) return false;
  if (is_value_of("--" + flag.get_single_name(), after[0])) return true;
  // A mistyped value gets a better error as a value than as a program.
  return !flag.get_type_name().empty() && after[0].find('/') == std::string::npos &&
         (after[0].find(',') != std::string::npos || (after.size() > 1 && after[1] == "--"));
}

// Moves the flag at the start of `rest`, with its value, to `own`.
void take_flag(const CLI::App& command, std::span<const std::string>& rest,
               std::vector<std::string>& own) {
  const std::string& word = own.emplace_back(rest.front());
  rest = rest.subspan(1);
  const CLI::Option* flag = command.get_option_no_throw(flag_in(word));
  if (flag == nullptr) throw unknown_flag(command, word);
  // CLI11 would take the next word for the empty value of `--record=`.
  if (word == flag_in(word) + "=") throw missing_value(command, *flag);
  if (word != flag_in(word)) return;

  if (may_stand_alone(word)) {
    const bool has_value = has_optional_value(*flag, rest, command.get_name() == "run");
    own.back() += "=" + (has_value ? rest.front() : "on");
    if (has_value) rest = rest.subspan(1);
  } else if (flag->get_items_expected_min() > 0) {
    if (rest.empty() || rest.front().starts_with("--")) throw missing_value(command, *flag);
    own.push_back(rest.front());
    rest = rest.subspan(1);
  }
}

}  // namespace

Words sort_words(const CLI::App& app, const std::vector<std::string>& typed) {
  if (typed.empty()) throw unknown_command(app, typed);
  if (app.get_option_no_throw(typed[0]) != nullptr) return {{typed[0]}, {}};
  const auto named =
      app.get_subcommands([&](const CLI::App* each) { return each->get_name() == typed[0]; });
  if (named.empty()) throw unknown_command(app, typed);

  const bool runs = typed[0] == "run";
  Words words{{typed[0]}, {}};
  std::span<const std::string> rest = std::span(typed).subspan(1);
  while (!rest.empty() && rest.front() != "--") {
    if (is_flag(rest.front())) {
      take_flag(*named.front(), rest, words.own);
    } else if (runs) {
      break;
    } else {
      words.own.push_back(rest.front());
      rest = rest.subspan(1);
    }
  }
  if (runs && !rest.empty() && rest.front() == "--") rest = rest.subspan(1);
  std::ranges::copy(rest, std::back_inserter(runs ? words.program : words.own));
  return words;
}

}  // namespace warmpool::command
