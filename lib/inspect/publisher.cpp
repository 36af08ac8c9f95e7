#include "inspect/publisher.hpp"

#include <algorithm>
#include <ctime>

#include "base/process/fork.hpp"
#include "inspect/inspector.hpp"
#include "inspect/snapshot/published_folder.hpp"
#include "record/stat_names.hpp"

namespace warmpool::inspect {
namespace {

using std::chrono::milliseconds;

// The first round waits this long. Nobody could watch a pool with a shorter life, and the delay
// keeps the thread away from the first allocations.
constexpr milliseconds kFirstRound{100};
constexpr milliseconds kPeriod{250};
// Even unchanged figures are written this often, because readers take old ones for a sign that the
// process hangs.
constexpr milliseconds kLongestSilence{2000};
// The thread rests this many times as long as it has worked.
constexpr int kRest = 150;

// The publication that a forked child must forget; the child has only the thread that forked. The
// object is fully constructed before it is stored here.
constinit std::atomic<Publication*> latest = nullptr;

void on_fork_in_child() noexcept {
  if (Publication* publication = latest) publication->forget_in_child();
}

std::chrono::nanoseconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool has_same_figures(const PoolSnapshot& a, const PoolSnapshot& b) {
  return a.pool == b.pool && a.kind == b.kind && a.limit_bytes == b.limit_bytes &&
         a.growing.size() == b.growing.size() &&
         std::ranges::all_of(kNamedStats, [&](const NamedStat& stat) {
           return a.stats.*stat.field == b.stats.*stat.field;
         });
}

}  // namespace

Publisher::Publisher() : maker_(SnapshotMaker::For::publishing) {
  process::in_forked_child(process::ChildStep::publication, on_fork_in_child);
  ticker_.emplace([this] { return round(); });
}

Publisher::~Publisher() {
  ticker_.reset();
  end_publication();
}

void Publisher::withdraw() noexcept {
  if (Publication* publication = publication_) publication->withdraw();
}

void Publisher::end_publication() noexcept {
  const std::unique_ptr<Publication> ended(publication_.exchange(nullptr));
  if (!ended) return;
  ended->withdraw();
  Publication* ours = ended.get();
  latest.compare_exchange_strong(ours, nullptr);
}

milliseconds Publisher::round() {
  if (!std::exchange(has_begun_, true)) return kFirstRound;
  const bool watched = publication_ != nullptr && is_watched(publication_.load()->path());
  const bool was_watched = std::exchange(was_watched_, watched);
  if (watched && !was_watched) {
    written_at_ = {};  // A new reader is waiting.
  } else if (std::chrono::steady_clock::now() < rests_until_) {
    watch_while_resting();
    return kPeriod;
  }
  const auto before = thread_time();
  bool wanted = false;
  Inspector::visit_all([&](Inspector& pool) {
    pool.warmer.save_if_grown();
    if (!pool.settings.publish) return;
    wanted = true;
    if (publication_ != nullptr) return;
    latest = publication_ =
        new Publication(pool.settings.publish_folder, pool.settings.publish_mode);
  });
  wanted ? publish(watched) : end_publication();
  rests_until_ = std::chrono::steady_clock::now() + (thread_time() - before) * kRest;
  return kPeriod;
}

// One costly round, as when it reads a program's symbols, must not hide a leak for long.
void Publisher::watch_while_resting() {
  if (std::chrono::steady_clock::now() < watch_rests_until_) return;
  const auto before = thread_time();
  maker_.watch_holders();
  watch_rests_until_ = std::chrono::steady_clock::now() + (thread_time() - before) * 2 * kRest;
}

void Publisher::publish(bool watched) {
  Snapshot snapshot = maker_.make("published", watched);
  const auto now = std::chrono::steady_clock::now();
  if (now - written_at_ < kLongestSilence &&
      std::ranges::equal(snapshot.pools, written_, has_same_figures)) {
    return;
  }
  publication_.load()->write(snapshot);
  written_ = std::move(snapshot.pools);
  written_at_ = now;
}

}  // namespace warmpool::inspect
