#include "stats/exposition.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/printable.hpp"

namespace warmpool::command {
namespace {

constexpr std::string_view kPrefix = "warmpool_";

// The format has no escape for other controls, and wants UTF-8: those are spelled out.
std::string escaped(std::string_view value) {
  std::string text;
  for (;;) {
    const std::size_t end = value.find('\n');
    for (const char byte : printable(value.substr(0, end))) {
      if (byte == '\\' || byte == '"') text += '\\';
      text += byte;
    }
    if (end == std::string_view::npos) return text;
    text += "\\n";
    value.remove_prefix(end + 1);
  }
}

const char* type_of(Metric::Type type) {
  if (type == Metric::Type::counter) return "counter";
  return type == Metric::Type::histogram ? "histogram" : "gauge";
}

}  // namespace

SeriesLabels SeriesLabels::with(std::string_view name, std::string_view value) const {
  SeriesLabels longer = *this;
  if (value.empty()) return longer;
  if (!text_.empty()) longer.text_ += ',';
  longer.text_.append(name).append("=\"").append(escaped(value)).append(1, '"');
  return longer;
}

void Exposition::add(const Metric& metric, const SeriesLabels& labels, double value,
                     std::string_view suffix) {
  Family& family = families_.try_emplace(metric.name, Family{metric, {}, {}}).first->second;
  std::string series = std::string(kPrefix).append(metric.name).append(suffix);
  if (!labels.text().empty()) series += '{' + labels.text() + '}';
  const auto [entry, is_new] = family.values.try_emplace(series, 0);
  if (is_new) family.order.push_back(std::move(series));
  double& kept = entry->second;
  kept = metric.type == Metric::Type::bound ? std::max(kept, value) : kept + value;
}

std::string Exposition::text() const {
  std::string text;
  for (const auto& [name, family] : families_) {
    const std::string full = std::string(kPrefix).append(name);
    text.append("# HELP " + full + ' ').append(family.metric.help).append(1, '\n');
    text.append("# TYPE " + full + ' ').append(type_of(family.metric.type)).append(1, '\n');
    for (const std::string& series : family.order) {
      text += series + ' ' + decimal_text(family.values.at(series)) + '\n';
    }
  }
  return text;
}

std::string decimal_text(double value) {
  std::array<char, 64> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed).ptr};
}

}  // namespace warmpool::command
