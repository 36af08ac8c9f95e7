#include "base/text.hpp"
#include "stats/process_table.hpp"
#include "stats/trouble.hpp"
#include "stats/views.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

std::string gpus_text(const std::vector<PhysicalGpu>& gpus) {
  if (gpus.empty()) return "";
  Table table("lllrr");
  table.add({"GPU BUS ID", "UUID", "NAME", "FREE", "TOTAL"});
  for (const PhysicalGpu& gpu : gpus) {
    table.add({gpu.uuid.empty() ? gpu.key : shortened(gpu.bus_id, 16),
               gpu.uuid.empty() ? "-" : short_uuid(gpu), shortened(gpu.name, 24),
               gpu.free_bytes ? to_text(*gpu.free_bytes) : "-",
               gpu.total_bytes != 0 ? to_text(gpu.total_bytes) : "-"});
  }
  return table.text("") + '\n';
}

std::string next_step_text(const Survey& survey) {
  const Process* worst = nullptr;
  Trouble worst_trouble = Trouble::none;
  for (const Process& process : survey.processes) {
    const PoolSnapshot* pool = main_pool(process);
    if (pool == nullptr || trouble_of(process, *pool) <= worst_trouble) continue;
    worst = &process;
    worst_trouble = trouble_of(process, *pool);
  }
  if (worst == nullptr) return "";
  return formatted("\n`warmpool stats {}` says why, and what to do\n", worst->snapshot.pid);
}

}  // namespace

std::string list_text(const Survey& survey, std::size_t columns) {
  const std::vector<PhysicalGpu> gpus = gpus_in(survey);
  std::vector<const Process*> processes;
  processes.reserve(survey.processes.size());
  for (const Process& process : survey.processes) processes.push_back(&process);
  const auto size_text = [](std::uint64_t bytes) { return to_text(bytes); };
  return gpus_text(gpus) +
         plain_text(lay_out(rows_of(processes), usual_columns(survey, gpus, size_text), columns)) +
         next_step_text(survey);
}

}  // namespace warmpool::command
