// Runs cells on one allocator and prints a line of JSON for each. bench/run.py is the interface
// for people.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/cell.hpp"
#include "harness/device.hpp"

namespace warmpool::bench {
namespace {

Cells all_cells() {
  Cells cells;
  add_churn_cells(cells);
  add_handoff_cells(cells);
  add_trace_cells(cells, WARMPOOL_BENCH_TRACES);
  add_turn_cells(cells);
  add_scattered_cells(cells);
  add_live_cells(cells);
  add_pinned_cells(cells);
  add_managed_cells(cells);
  add_copy_cells(cells);
  add_sort_cells(cells);
  add_warmed_cells(cells);
  add_observed_cells(cells);
  add_tail_cells(cells);
  // Last, because their hundreds of streams outlive them and slow every wait for the device.
  add_stream_cells(cells);
  add_threaded_stream_cells(cells);
  return cells;
}

template <typename Item>
Item find_named(const std::vector<Item>& items, const std::string& name) {
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const Item& item) { return item.name == name; });
  if (found == items.end()) throw std::runtime_error("`describe` does not list " + name);
  return *found;
}

void describe() {
  nlohmann::json description = {{"compiler", WARMPOOL_BENCH_COMPILER}};
  for (const Cell& cell : all_cells()) description["cells"].push_back(cell.name);
  for (const Contender& contender : contenders()) {
    description["allocators"][contender.name] = {{"version", contender.version},
                                                 {"setup", contender.setup}};
  }
  std::cout << description << '\n';
}

void run(const Trial& trial, const std::vector<std::string>& names) {
  const Cells cells = all_cells();
  open_device();
  for (const std::string& name : names) {
    const Figures figures = find_named(cells, name).run(trial);
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    std::cout << nlohmann::json{{"cell", name}, {"figures", figures}} << '\n' << std::flush;
  }
}

int dispatch(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[1] == "describe") {
    describe();
  } else if (words.size() > 4 && words[1] == "run") {
    const Contender contender = find_named(contenders(), words[2]);
    const std::chrono::milliseconds pass_time(std::stoi(words[3]));
    run({contender, pass_time}, {words.begin() + 4, words.end()});
  } else {
    std::cerr << "usage: " << words[0] << " describe | run ALLOCATOR PASS_MILLISECONDS CELL...\n";
    return 2;
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace warmpool::bench

int main(int argc, char** argv) {
  try {
    return warmpool::bench::dispatch({argv, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
