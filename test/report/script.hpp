// Recordings and snapshots whose figures a test knows.
#pragma once

#include <string>
#include <vector>

#include "report/analysis.hpp"

namespace warmpool::report {

inline constexpr std::uint64_t kBase = 0x7f0000000000;

// Each with how it should read.
inline const std::vector<std::pair<std::string, std::string>> kHostileTags = {
    {"</script><script>window.injected=1</script>", "</script><script>window.injected=1</script>"},
    {"<!--<script>", "<!--<script>"},
    {"<img src=x onerror=window.injected=1>", "<img src=x onerror=window.injected=1>"},
    {R"(a"b'c\&amp;)", R"(a"b'c\&amp;)"},
    {"two\nlines", "two\\x0alines"},
    {"line\u2028separator", R"(line\xe2\x80\xa8separator)"},
    {"not \xff\xc0 UTF-8", "not \\xff\\xc0 UTF-8"},
    {"\x1b[2Jescape", "\\x1b[2Jescape"}};

class Script {
 public:
  Script() {
    recording.has_times = recording.has_layout = true;
    recording.streams = 1;
    recording.pools = {{MemoryKind::device, 0, "Test GPU", "mapped", 80 * kGiB}};
  }

  std::uint32_t label(const std::string& tag, const std::vector<std::string>& stack = {}) {
    recording.labels.push_back({tag, stack});
    return static_cast<std::uint32_t>(recording.labels.size() - 1);
  }

  RecordedEvent add(Op op, Bytes offset, Bytes bytes, std::uint32_t label = 0) {
    return append(
        {.address = kBase + offset, .bytes = bytes, .label = label, .pool = pool, .op = op});
  }
  RecordedEvent allocate(Bytes offset, Bytes bytes, std::uint32_t label = 0) {
    add(Op::allocate, offset, bytes, label);
    recording.events.back().block = static_cast<std::uint32_t>(recording.blocks++);
    return recording.events.back();
  }
  void free(RecordedEvent block) {
    block.op = Op::free;
    append(block);
  }

  Report report(double replay_seconds = 0) {
    return Analysis(recording).report("test.trace", replay_seconds);
  }

  Recording recording;
  std::uint16_t pool = 0;
  std::uint64_t nanoseconds_apart = 1000;

 private:
  RecordedEvent append(RecordedEvent event) {
    event.nanoseconds = nanoseconds_apart * (recording.events.size() + 1);
    return recording.events.emplace_back(event);
  }
};

// 4 GiB are reserved. At the peak "weights" has 1 GiB and "cache" 2 GiB in two blocks; then 2 GiB
// more fail, and "cache" is freed.
inline Script out_of_memory() {
  Script script;
  const std::uint32_t weights = script.label("weights", {"load_model", "main"});
  script.add(Op::reserve, 0, 4 * kGiB);
  script.allocate(0, kGiB, weights);
  script.recording.events.back().took_nanoseconds = 700;
  const auto first = script.allocate(kGiB, 3 * kGiB / 2, script.label("cache"));
  const auto second = script.allocate(5 * kGiB / 2, kGiB / 2, script.label("cache", {"grow"}));
  script.add(Op::failure, 0, 2 * kGiB, script.label("logits"));
  script.free(first);
  script.free(second);
  return script;
}

// A Python job under a limit of 8 GiB, with 2 GiB of weights. A step takes 0.3 s, briefly holds
// 1 GiB, and leaks 30 MiB. After 170 steps the brief blocks fail.
inline Script leaking_job(Bytes steps) {
  Script script;
  script.nanoseconds_apart = 100'000'000;
  RecordedPool& pool = script.recording.pools[0];
  pool.device_uuid = "GPU-5fd4";
  pool.device_bus_id = "00000000:1B:00.0";
  pool.conditions = {.limit_bytes = 8 * kGiB, .outside_bytes = kGiB, .has_stacks = true};
  const auto site = [&](const std::string& frame) {
    return script.label("torch", {"forward (/env/site-packages/torch/nn/linear.py:134)",
                                  "_call_impl (/env/site-packages/torch/nn/module.py:1762)", frame,
                                  "<module> (/job/train.py:120)"});
  };
  const std::uint32_t step_site = site("step (/job/train.py:60)");
  const std::uint32_t leak_site = site("evaluate (/job/train.py:88)");
  script.add(Op::reserve, 0, 8 * kGiB);
  script.allocate(0, 2 * kGiB, site("load (/job/model.py:12)"));
  for (Bytes step = 0; step < steps; ++step) {
    if (step > 170) {
      script.add(Op::failure, 0, kGiB + step % 2 * kGiB / 2, step_site);
      continue;
    }
    script.free(script.allocate(7 * kGiB, kGiB, step_site));
    script.allocate(2 * kGiB + step * 30 * kMiB, 30 * kMiB, leak_site);
  }
  return script;
}

inline Script with_hostile_tags() {
  Script script;
  script.recording.command = script.recording.pools[0].device_name = kHostileTags[0].first;
  script.add(Op::reserve, 0, kGiB);
  for (Bytes index = 0; const auto& [tag, shown] : kHostileTags) {
    script.allocate(index * 64 * kMiB, (index + 1) * kMiB, script.label(tag, {tag}));
    script.recording.events.back().took_nanoseconds = 500;
    ++index;
  }
  return script;
}

inline Snapshot failed_snapshot() {
  Snapshot snapshot;
  snapshot.reason = "out-of-memory";
  snapshot.error = "cannot allocate 2.0 GiB\n  <b>\x1b[2J";
  snapshot.labels = {{}, {"cache", {}}};
  PoolSnapshot& pool = snapshot.pools.emplace_back();
  pool.backing = "mapped";
  pool.stats.live_bytes = pool.stats.peak_live_bytes = 3 * kGiB;
  pool.stats.cached_bytes = kGiB;
  pool.stats.reserved_bytes = pool.stats.peak_reserved_bytes = 4 * kGiB;
  pool.stats.failed_allocations = 1;
  pool.limit_bytes = 4 * kGiB;
  pool.total_bytes = 24 * kGiB;
  pool.free_bytes = 16 * kGiB;
  pool.holders = {{1, {2 * kGiB, 1}}, {0, {kGiB, 1}}};
  pool.blocks = {{kBase, kGiB, 0}, {kBase + kGiB, 2 * kGiB, 1}};
  pool.reserved = {{kBase, 4 * kGiB}};
  return snapshot;
}

}  // namespace warmpool::report
