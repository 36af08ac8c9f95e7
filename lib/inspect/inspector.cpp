#include "inspect/inspector.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/log.hpp"
#include "base/paths.hpp"
#include "base/process/at_exit.hpp"
#include "base/process/threads.hpp"
#include "base/text.hpp"
#include "inspect/identity.hpp"
#include "inspect/publisher.hpp"
#include "inspect/snapshot_files.hpp"
#include "inspect/summary.hpp"
#include "record/retry.hpp"

namespace warmpool::inspect {
namespace {

struct List {
  std::vector<Inspector*> pools;  // In order of number.
  std::uint32_t numbers_given = 0;
  std::unique_ptr<Publisher> publisher;  // While a pool needs the background thread.
};

// The list's lock may be taken under the mutex of `Arenas`. The list is never destroyed, because
// static destructors use it.
Guarded<List>& list() {
  static auto* const instance = new Guarded<List>;
  return *instance;
}

// The program may change its folder before it ends.
Settings with_absolute_paths(Settings settings) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::absolute(settings.publish_folder, error);
  if (!error) settings.publish_folder = folder;
  settings.record = paths::absolute(settings.record);
  settings.snapshot_at_exit = paths::absolute(settings.snapshot_at_exit);
  std::string& on_oom = settings.snapshot_on_oom = settings.get("snapshot-on-oom");
  if (on_oom != kAutomatic && on_oom != kOff) on_oom = paths::absolute(on_oom);
  return settings;
}

void start_recording(const std::string& pattern) {
  // Once for each pattern: after a full disk, starting again would empty the file.
  static auto* const started = new Guarded<std::set<std::string>>;  // A leaf.
  if (recorder::on() || started->lock()->contains(pattern)) return;
  const Snapshot process = identify_process();
  recorder::start({.path = claim_output(pattern),
                   .command = process.command,
                   .simulated = process.simulated,
                   .start_thread = process::start_lasting_thread,
                   .describe = [](std::uint32_t label) {
                     return labels::describe(std::array{static_cast<LabelId>(label)}).front();
                   }});
  started->lock()->insert(pattern);
}

void visit_other_arenas(const Inspector& own, const Arena& asker,
                        const Refusals::ArenaVisitor& visit) {
  Inspector::visit_all([&](Inspector& pool) {
    const auto offer = [&](Arenas& arenas) {
      Arena* const arena = arenas.latest();
      if (arena != nullptr && arena != &asker && arena->kind().kind == asker.kind().kind &&
          arena->context().device == asker.context().device)
        visit(*arena, &pool == &own);
    };
    for (detail::KindPool& each : pool.pools) each.visit_arenas(offer);
  });
}

Refusals::Surroundings surroundings_of(const Arena& arena, const Inspector& pool) {
  return {.limit_of_settings = arena.tiers.parts.bytes_of(pool.settings.*arena.kind().limit),
          .preloaded = pool.device.embedding.has_value(),
          .has_stacks = pool.settings.stacks.has_value(),
          .visit_others = [&pool, &arena](const Refusals::ArenaVisitor& visit) {
            visit_other_arenas(pool, arena, visit);
          }};
}

void end_outputs_at_exit() {
  if (const auto all = list().lock(); all->publisher) all->publisher->withdraw();
  recorder::finish();
}

}  // namespace

Inspector::Inspector(Device& its_device, detail::KindPools& its_pools, Warmer& its_warmer)
    : device(its_device),
      pools(its_pools),
      warmer(its_warmer),
      settings(with_absolute_paths(device.settings)) {
  device.set_observer(*this);
}

void Inspector::before_opening() {
  AsymmetricLock::prepare();  // Before our own threads make it slow.
  nvtx::prepare();
  if (!settings.record.empty()) start_recording(settings.record);
  if (settings.summary) summary::expect();
}

void Inspector::opened(Arena& arena) noexcept {
  try {
    arena.refusals.set_surroundings(surroundings_of(arena, *this));
    // Two separate calls, since a snapshot needs the pools' locks and may be abandoned.
    at_exit::add(&list(), save_snapshots_at_exit);
    at_exit::add(&recorder::under_way, end_outputs_at_exit);
    const auto all = list().lock();
    if (!listed_) {
      all->pools.push_back(this);
      listed_ = true;
      number_ = all->numbers_given++;
    }
    if (!settings.record.empty() && recorder::on()) open_journal(arena);
    if (needs_background() && !all->publisher) all->publisher = std::make_unique<Publisher>();
  } catch (const std::exception& error) {
    log::write(LogLevel::warn, std::string("cannot publish statistics: ") + error.what());
  }
}

void Inspector::open_journal(Arena& arena) {
  std::optional<std::uint16_t>& pool = recorded_as_.at(static_cast<std::size_t>(arena.kind().kind));
  const bool is_new = !pool;
  if (is_new) {
    const PoolSnapshot about = describe_memory(arena);
    pool = recorder::add_pool({about.kind, about.device, about.device_name, about.backing,
                               about.total_bytes, about.device_uuid, about.device_bus_id});
  }
  arena.journal().open(*pool);
  if (is_new) {
    arena.journal().works_under(arena.refusals.conditions(arena.footprint().last_device_free()));
  }
}

void Inspector::visit_all(const std::function<void(Inspector&)>& visit) {
  const auto first_from = [](std::uint32_t number) -> Inspector* {
    const auto all = list().lock();
    const auto next = std::ranges::lower_bound(all->pools, number, {}, &Inspector::number_);
    if (next == all->pools.end()) return nullptr;
    ++(*next)->visitors_;
    return *next;
  };
  const auto leave = [](Inspector* pool) { --pool->visitors_; };
  for (std::uint32_t number = 0;;) {
    const std::unique_ptr<Inspector, decltype(leave)> pool(first_from(number));
    if (!pool) return;
    number = pool->number_ + 1;
    visit(*pool);
  }
}

std::string Inspector::ran_out(const std::string& error) {
  if (retry::is_expected()) return {};
  std::string lines;
  if (settings.publish) {
    lines = formatted("\n  see who holds it with `warmpool stats {}`", getpid());
  }
  const std::string saved =
      save_on_out_of_memory(settings.snapshot_on_oom, error, device.embedding.has_value());
  return saved.empty() ? lines : lines + "\n  " + saved;
}

// At exit a pool keeps its memory, and stays listed for `save_snapshots_at_exit`.
void Inspector::close() noexcept {
  if (process::cuda_is_gone() || !listed_) return;
  save_at_end(settings.snapshot_at_exit);
  summary::keep_figures_of(*this);
  std::unique_ptr<Publisher> stopped;  // Joined with no lock held.
  {
    const auto all = list().lock();
    std::erase(all->pools, this);
    if (std::ranges::none_of(all->pools, &Inspector::needs_background))
      stopped = std::move(all->publisher);
  }
  for (Backoff backoff; visitors_ != 0;) backoff.pause();
}

void Inspector::save_snapshots_at_exit() {
  std::set<std::string> patterns;
  visit_all([&](Inspector& pool) { patterns.insert(pool.settings.snapshot_at_exit); });
  for (const std::string& pattern : patterns) save_at_end(pattern);
}

}  // namespace warmpool::inspect
