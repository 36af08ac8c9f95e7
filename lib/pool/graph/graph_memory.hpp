#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "pool/graph/hold.hpp"
#include "pool/graph/temporaries.hpp"
#include "pool/heaps/stream_heap.hpp"

namespace warmpool {

// A capturing stream, as seen in one call.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  CUstream handle = nullptr;
  std::optional<Nodes> frontier;
};

// The graphs that may share temporaries: a group, or a capture that is in none.
using GraphFamily = std::pair<GraphGroup, const Capture*>;

// Freed memory that graphs still hold.
//
// A temporary was allocated and freed in one capture, so it carries nothing from one launch to
// the next, and the same capture can use it again further on. Any other block may be an input or
// an output of every launch, and is just kept.
class GraphMemory {
 public:
  struct Reused {
    Extent block;
    Holds holds;
  };

  struct Released {
    Extent extent;
    Zone zone = kLargeZone;
    std::vector<StreamPoint> points;  // Uses outside the graphs.
  };

  // Nothing if the stream is not capturing, or its capture has been invalidated.
  std::optional<CapturePoint> locate(CUstream handle);

  // For something other than a graph that holds blocks: a forked child.
  std::shared_ptr<Capture> make_holder();
  void end_holder(const std::shared_ptr<Capture>& holder);

  void set_group(Capture& capture, GraphGroup group);

  // The capture's nodes with a programmatic edge, up to this point. The end of such a node does not
  // imply its parents', so a block that has lived across one cannot be reused behind its free.
  std::size_t loose_nodes(const CapturePoint& point);

  std::optional<Reused> take_temporary(const Request& request, const CapturePoint& point, Fit fit);
  void put_temporary(Extent block, const Capture& capture, Holds holds);
  void keep(Extent block, Holds holds, std::vector<StreamPoint> points);

  // Takes out the memory of the graphs that are gone. Quick if no graph has gone.
  std::vector<Released> collect();
  [[nodiscard]] bool has_news() const noexcept { return gone_->has_news(); }

  [[nodiscard]] Bytes bytes() const;
  void sample(Stats& stats) const;
  // Both append. The temporaries are the part that has no contents between two launches.
  void list(std::vector<Extent>& extents) const;
  void list_temporaries(std::vector<Extent>& extents) const;

 private:
  struct Kept {
    Released memory;
    Holds holds;
  };

  void forget(const Capture& capture);
  void release_kept(Capture::Serial serial, std::vector<Released>& released);
  void release_temporaries(const GraphFamily& family, std::vector<Released>& released);

  const std::shared_ptr<GoneCaptures> gone_ = std::make_shared<GoneCaptures>();

  // Guards the rest, and each Capture's group and nodes. It comes before the mutexes of a Roster
  // and of `gone_`.
  mutable std::mutex mutex_;
  std::uint64_t captures_seen_ = 0;
  std::map<cuuint64_t, std::shared_ptr<Capture>> captures_;
  std::map<GraphGroup, std::shared_ptr<Roster>> rosters_;
  // Each family's temporaries are kept apart, so that an allocation need not look through every
  // graph's.
  std::map<GraphFamily, Temporaries> families_;
  // The families in which `collect` may find a temporary that no graph holds.
  std::set<GraphFamily> to_sweep_;
  // Once a capture has changed its group, a graph may hold temporaries outside its family.
  bool regrouped_ = false;
  // Each block is filed under one graph that holds it, and is looked at when that graph is gone.
  std::multimap<Capture::Serial, Kept> kept_;
  Bytes bytes_ = 0;
};

}  // namespace warmpool
