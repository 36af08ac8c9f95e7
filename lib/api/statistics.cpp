// A tag or a snapshot concerns this copy's pools, and those of the default pools' owner too.
#include "warmpool/statistics.hpp"

#include "api/c/errors.hpp"
#include "api/c/pushed.hpp"
#include "api/owner/crossing.hpp"
#include "api/owner/election.hpp"
#include "base/failure.hpp"
#include "base/paths.hpp"
#include "inspect/snapshot/json.hpp"
#include "inspect/snapshot_files.hpp"
#include "inspect/snapshot_maker.hpp"
#include "warmpool/warmpool.h"

namespace warmpool {
namespace {

Snapshot owners_snapshot() {
  std::string json;
  auto hear = [&](const char* /*name*/, const char* text, std::uint64_t /*number*/) {
    json = text;
  };
  owner::ask(owner::table().snapshot, owner::listener(hear));
  try {
    return parse_snapshot(json, "the snapshot of the default pools");
  } catch (const SnapshotError& error) {
    fail(Code::not_supported, error.what());
  }
}

void append(Snapshot& all, Snapshot more) {
  const std::uint32_t first_pool = all.pools.empty() ? 0 : all.pools.back().pool + 1;
  const auto shift = static_cast<std::uint32_t>(all.labels.size() - 1);
  all.labels.insert(all.labels.end(), more.labels.begin() + 1, more.labels.end());
  for (PoolSnapshot& pool : more.pools) {
    pool.pool += first_pool;
    for (LabelRow& row : pool.holders) row.label += row.label != 0 ? shift : 0;
    for (BlockRow& row : pool.blocks) row.label += row.label != 0 ? shift : 0;
    all.pools.push_back(std::move(pool));
  }
  all.simulated |= more.simulated;
}

}  // namespace

Tag::Tag(std::string_view name) noexcept
    : outer_(owner::own_table.enter_tag(name.data(), name.size())) {
  if (owner::is_another_copy()) owners_outer_ = owner::table().enter_tag(name.data(), name.size());
}

Tag::~Tag() {
  owner::own_table.leave_tag(outer_);
  if (owner::is_another_copy()) owner::table().leave_tag(owners_outer_);
}

void save_snapshot(const std::string& path) {
  if (process::forked()) process::throw_cuda_is_gone();
  Snapshot snapshot = inspect::SnapshotMaker(inspect::SnapshotMaker::For::a_file).make("request");
  if (owner::is_another_copy()) {
    Snapshot own = std::exchange(snapshot, owners_snapshot());
    append(snapshot, std::move(own));
  }
  inspect::write_snapshot(paths::expand(path), snapshot);
}

}  // namespace warmpool

using namespace warmpool;  // NOLINT(google-build-using-namespace)

// A null name is pushed as no tag, so that the caller's pop still matches.
int warmpool_push_tag(const char* name) {
  return code_of([&] { pushed<Tag>().emplace_front(name != nullptr ? name : ""); });
}

int warmpool_pop_tag(void) {
  return code_of([] { pop_innermost<Tag>("tag"); });
}

int warmpool_save_snapshot(const char* path) {
  return code_of([&] {
    require_not_null(path);
    save_snapshot(path);
  });
}
