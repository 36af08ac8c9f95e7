#include "command/help.hpp"

#include <array>
#include <memory>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

namespace warmpool::command {
namespace {

constexpr std::size_t kHelpColumns = 80;

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kExamples = {{
    {"warmpool",
     "  warmpool run --summary ./app           pool an unchanged program\n"
     "  warmpool top                           watch the pooled processes\n"
     "  warmpool report app.trace -o app.html  see who held the memory\n"},
    {"run",
     "  warmpool run --summary ./app\n"
     "  warmpool run --limit 8GiB --record app.trace ./app input.dat\n"
     "  warmpool run --python torchrun --nproc-per-node 4 train.py\n"},
    {"stats",
     "  warmpool stats\n"
     "  warmpool stats 4121\n"
     "  warmpool stats --prometheus --watch -o warmpool.prom\n"},
    {"top",
     "  warmpool top\n"
     "  warmpool top 4121 --interval 500ms\n"},
    {"report",
     "  warmpool report app.trace -o app.html\n"
     "  warmpool report snapshot.pickle\n"},
    {"replay",
     "  warmpool replay app.trace --sim --limit 8GiB\n"
     "  warmpool replay app.trace --passes 3 --save-profile app.profile\n"},
    {"doctor",
     "  warmpool doctor\n"
     "  warmpool doctor --device 1 --json\n"},
}};

// `start`, and then the words of `text` from column `indent` on, in as many lines as they need.
std::string wrapped(const std::string& start, const std::string& text, std::size_t indent) {
  std::string lines;
  std::string line = start;
  std::istringstream words(text);
  bool is_first = true;
  for (std::string word; words >> word; is_first = false) {
    const bool fits = is_first ? start.empty() || start.size() < indent
                               : line.size() + 1 + word.size() <= kHelpColumns;
    if (!fits) lines += std::exchange(line, {}) + '\n';
    line.resize(is_first || !fits ? indent : line.size() + 1, ' ');
    line += word;
  }
  return lines + line + '\n';
}

class HelpFormatter final : public CLI::Formatter {
 public:
  std::string make_description(const CLI::App* app) const override {
    return wrapped("", app->get_description(), 0) + '\n';
  }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string text = app->get_name() == "run"
                           ? "Usage: warmpool run [OPTIONS] [--] COMMAND [ARGUMENT...]\n"
                           : Formatter::make_usage(app, std::move(name));
    for (const auto& [command, examples] : kExamples) {
      if (command == app->get_name()) text.append("\nExamples:\n").append(examples);
    }
    return text;
  }

  std::string make_option(const CLI::Option* option, bool is_positional) const override {
    std::string start = "  " + make_option_name(option, is_positional);
    if (option->get_items_expected_min() > 0) start += " " + option->get_type_name();
    return wrapped(start, option->get_description(), 26);
  }

  std::string make_subcommand(const CLI::App* command) const override {
    return wrapped("  " + command->get_name(), command->get_description(), 10);
  }

  std::string make_footer(const CLI::App* app) const override {
    std::string text;
    std::istringstream paragraphs(app->get_footer());
    // The footer is wrapped anew, but a line that ends a sentence also ends its paragraph.
    std::string paragraph;
    for (std::string line; std::getline(paragraphs, line);) {
      paragraph += line + ' ';
      if (line.empty() || line.ends_with('.')) text += wrapped("", std::exchange(paragraph, {}), 0);
    }
    return paragraph.empty() ? text : text + wrapped("", paragraph, 0);
  }
};

}  // namespace

void format_help_of(CLI::App& app) { app.formatter(std::make_shared<HelpFormatter>()); }

}  // namespace warmpool::command
