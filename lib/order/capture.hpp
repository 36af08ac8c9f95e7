#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "driver/driver.hpp"
#include "warmpool/pool.hpp"

namespace warmpool {

using Nodes = std::vector<CUgraphNode>;

// Where a capturing stream stands.
struct CaptureState {
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  // The nodes that the stream's next node will depend on. Unknown behind programmatic edges.
  std::optional<Nodes> frontier;

  // Nothing if the stream is not capturing, or its capture has been invalidated.
  static std::optional<CaptureState> of(CUstream handle);
};

class Capture;

// The captures whose graphs have gone since the pool last looked. It may outlive the pool.
class GoneCaptures {
 public:
  using List = std::list<std::shared_ptr<Capture>>;

  // Allocates nothing. Even an empty list counts as news.
  void add(List captures) noexcept;
  List take() noexcept;
  [[nodiscard]] bool has_news() const noexcept { return news_.load(std::memory_order_relaxed); }

 private:
  std::mutex mutex_;
  List captures_;
  std::atomic<bool> news_ = false;  // Written under the mutex, which orders the rest.
};

// One capture, and then its graph and that graph's executables.
class Capture {
 public:
  // Counts an arena's captures, from 1, in the order in which it first saw them.
  enum class Serial : std::uint64_t { none = 0 };

  Capture(cuuint64_t id, Serial serial) : id_(id), serial_(serial) {}

  // Has the driver report to `gone` when the graph is gone.
  static std::shared_ptr<Capture> watch(const CaptureState& state, Serial serial,
                                        std::shared_ptr<GoneCaptures> gone);

  [[nodiscard]] cuuint64_t id() const noexcept { return id_; }
  [[nodiscard]] Serial serial() const noexcept { return serial_; }

  // True once the graph and its executables are destroyed and the last launch has ended.
  [[nodiscard]] bool is_gone() const noexcept { return gone_.load(std::memory_order_acquire); }
  void set_gone() noexcept { gone_.store(true, std::memory_order_release); }

  // The members below are guarded by `GraphMemory`'s mutex, and are for use while the capture is
  // under way.

  // The nodes that have finished before the next one on a stream starts.
  const std::unordered_set<CUgraphNode>& nodes_before(CUstream handle, const Nodes& frontier);

  // How many nodes with a programmatic edge `nodes_before` has met, on any stream.
  [[nodiscard]] std::size_t loose_nodes() const noexcept { return loose_nodes_; }

  // Numbers the capture's streams as they turn up, so that graphs of one shape number them alike.
  std::size_t branch_of(CUstream handle) {
    return branches_.try_emplace(handle, branches_.size()).first->second;
  }

  GraphGroup group{};

 private:
  // Kept for each stream, so that a long capture walks each node once.
  struct Past {
    Nodes frontier;
    std::unordered_set<CUgraphNode> nodes;
  };

  static void on_gone(void* holder) noexcept;
  const Nodes& parents_of(CUgraphNode node);
  bool extend(Past& past, const Nodes& frontier);

  const cuuint64_t id_;
  const Serial serial_;
  std::atomic<bool> gone_ = false;  // Set with release on a thread of the driver's.
  std::size_t loose_nodes_ = 0;
  std::unordered_map<CUgraphNode, Nodes> parents_;
  std::unordered_map<CUstream, Past> pasts_;
  std::unordered_map<CUstream, std::size_t> branches_;
};

}  // namespace warmpool
