#include "pool/heaps/pending_blocks.hpp"

namespace warmpool {

void PendingBlocks::add(Extent block, std::vector<StreamPoint> points) {
  const StreamPoint last = points.back();
  queues_[last.stream.get()].emplace(last.epoch, Entry{block, std::move(points)});
  bytes_ += block.size;
}

void PendingBlocks::collect(ZoneHeaps& shared) { collect(shared, true); }
void PendingBlocks::collect_known(ZoneHeaps& shared) { collect(shared, false); }

void PendingBlocks::collect(ZoneHeaps& shared, bool poll) {
  // The driver is asked first, so that a failure leaves every block where it was.
  std::unordered_map<const StreamHeap*, Epoch> finished;
  for (bool moved = !empty(); moved;) {
    for (const auto& [stream, queue] : queues_) {
      if (finished.contains(stream)) continue;
      const auto spans = queue.begin()->second.points.back().stream->lock();
      if (poll) spans->poll();
      finished[stream] = spans->fences.finished();
    }
    moved = false;
    for (const auto& [stream, epoch] : finished) {
      for (auto queue = queues_.find(stream);
           queue != queues_.end() && queue->second.begin()->first <= epoch;
           queue = queues_.find(stream)) {
        Entry entry = std::move(queue->second.extract(queue->second.begin()).mapped());
        if (queue->second.empty()) queues_.erase(queue);
        bytes_ -= entry.block.size;
        entry.points.pop_back();
        if (entry.points.empty()) {
          shared[zone_of(entry.block.size)].insert(Span::finished(entry.block));
        } else {
          add(entry.block, std::move(entry.points));
          moved = true;
        }
      }
    }
  }
}

void PendingBlocks::list(std::vector<Extent>& extents) const {
  for (const auto& [stream, queue] : queues_) {
    for (const auto& [epoch, entry] : queue) extents.push_back(entry.block);
  }
}

}  // namespace warmpool
