// Prometheus's text format.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace warmpool::command {

class SeriesLabels {
 public:
  // An empty value is left out, as Prometheus would do.
  [[nodiscard]] SeriesLabels with(std::string_view name, std::string_view value) const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

struct Metric {
  // Prometheus refuses a file that has a series twice, so repeats are merged. A `bound` is a gauge
  // that keeps the larger value; the other types keep the sum.
  enum class Type { gauge, bound, counter, histogram };

  std::string_view name;  // Without "warmpool_".
  Type type;
  std::string_view help;
};

class Exposition {
 public:
  // `suffix` is for the parts of a histogram.
  void add(const Metric& metric, const SeriesLabels& labels, double value,
           std::string_view suffix = "");
  [[nodiscard]] std::string text() const;

 private:
  struct Family {
    Metric metric;
    std::vector<std::string> order;
    std::map<std::string, double> values;
  };

  std::map<std::string_view, Family> families_;
};

std::string decimal_text(double value);

}  // namespace warmpool::command
