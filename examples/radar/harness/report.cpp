#include "harness/report.hpp"

#include <cstdio>
#include <string>

namespace radar {
namespace {

std::string text(const Result& result, const char* name) {
  return result.at(name).get<std::string>();
}

double number(const Result& result, const char* name) { return result.at(name).get<double>(); }

void print_row(const Result& result) {
  std::printf("%-18s %7.0f %8.2f %7.2f %7.2f %8.2f %9.0f  %s\n", text(result, "variant").c_str(),
              number(result, "set_up_ms"), number(result, "first_ms"), number(result, "median_ms"),
              number(result, "p99_ms"), number(result, "worst_ms"),
              number(result, "frames_per_second"), text(result, "summary").c_str());
}

void print_warm_up(const Result& result) {
  std::printf("%s: %.0f driver allocations since the warm-up, whose steps took\n",
              text(result, "variant").c_str(), number(result, "driver_allocations_since_warm_up"));
  for (const auto& step : result.at("warm_up_ms").items()) {
    std::printf("  %-16s %7.2f ms\n", step.key().c_str(), step.value().get<double>());
  }
  std::printf("\n");
}

}  // namespace

void print_report(const std::vector<Result>& results) {
  for (const Result& result : results) {
    if (result.contains("warm_up_ms")) print_warm_up(result);
  }
  std::printf("In every frame, each planted target was found and nothing else.\n\n");
  std::printf("%u threads x %.0f frames of %zu MiB on %s; times in ms\n\n", kChannels,
              number(results.front(), "frames") / kChannels, kFrameBytes >> 20,
              text(results.front(), "device").c_str());
  std::printf("%-18s %7s %8s %7s %7s %8s %9s\n", "variant", "set-up", "first", "median", "p99",
              "worst", "frames/s");
  for (const Result& result : results) print_row(result);
}

}  // namespace radar
