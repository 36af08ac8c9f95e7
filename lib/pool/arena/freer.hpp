#pragma once

#include <variant>

#include "pool/arena/allocator.hpp"

namespace warmpool {

// What must have finished before a freed block serves anyone else. In every case that includes the
// streams and graphs that were recorded for the block.
namespace after {

// What is queued on the lane's stream. The stream itself may reuse the block at once.
struct LanesStream {
  // For the preload, which never allocates on a stream, so unfenced memory is of no use to it.
  bool fence_now = false;
};

// The cases below are for the lane of calls without a stream.

// All work on the device. The free waits for it.
struct Wait {};

// What is queued on a stream that this call cannot use: another thread's, or one that a capture
// blocks.
struct UnusableStream {
  StreamRef stream;
};

// What is queued on a stream that may have been destroyed. See Note [Unnamed frees].
struct UnnamedStream {
  std::shared_ptr<StreamHeap> heap;  // The orphans stand for every stream.
};

// The graph that is being captured on the stream, and the work from before the capture.
struct CapturingStream {
  StreamRef stream;
};

// All that is queued in the context.
struct Context {
  // A promise that no capture is under way or begins. Without it, the block waits for the next such
  // fence, or for a wait.
  bool may_fence = false;
};

}  // namespace after

using After = std::variant<after::LanesStream, after::Wait, after::UnusableStream,
                           after::UnnamedStream, after::CapturingStream, after::Context>;

// The frees that a lane cannot finish alone. The lane passed in belongs to the calling thread. Each
// call gives false, and changes nothing, if no live block starts at the address.
class Freer {
 public:
  Freer(Tiers& tiers, Finisher& finisher, Trimmer& trimmer, const Allocator& allocator)
      : tiers_(tiers),
        parts_(tiers.parts),
        finisher_(finisher),
        trimmer_(trimmer),
        allocator_(allocator) {}

  // If it throws, the block is still live.
  [[nodiscard]] bool free(Lane& lane, Address address, const After& after);

  // Makes the block's free wait for a stream, and for the graph of a capture.
  [[nodiscard]] bool record_use(Address address, const StreamRef& stream,
                                const std::shared_ptr<Capture>& capture);

  // As `record_use`, for a stream that may be destroyed before the block is freed.
  [[nodiscard]] bool lend(Address address, const StreamRef& stream);

  // The two ways of an unnamed free: behind the stream that allocated the block, or behind all.
  // Ask `own_stream_of` before the free, since only a live block keeps its stream's slot.
  after::UnnamedStream own_stream_of(Address address);
  after::UnnamedStream any_stream();

  // Leaves a live block to whoever calls cuMemFree on it. Also false unless the block is a driver
  // allocation of its own.
  [[nodiscard]] bool disown(Lane& streamless_lane, Address address);

  // For a free at exit, so that the block is not listed as a leak.
  void forget(Address address);

 private:
  // What a freed block waits for.
  struct Waits {
    Holds holds;
    std::vector<StreamPoint> points;
    bool unfenced = false;  // One of the points has no fence yet.

    [[nodiscard]] bool empty() const { return points.empty() && holds.all().empty(); }
  };

  // Each `place` makes every call that can fail before it parts with the block. It gives the heap
  // that must be fenced afterwards, if any.
  StreamHeap* place(Lane& lane, const Seized& seized, after::LanesStream how);
  StreamHeap* place(Lane& lane, const Seized& seized, after::Wait how);
  StreamHeap* place(Lane& lane, const Seized& seized, const after::UnusableStream& how);
  StreamHeap* place(Lane& lane, const Seized& seized, const after::UnnamedStream& how);
  StreamHeap* place(Lane& lane, const Seized& seized, const after::CapturingStream& how);
  StreamHeap* place(Lane& lane, const Seized& seized, after::Context how);

  // The block's holds, and the streams that were recorded for it, but for `except`.
  Waits recorded_waits(const Seized& seized, const StreamRef& except);
  void add_wait(Waits& waits, const StreamRef& stream);
  void put_behind(Lane& lane, const Seized& seized, Waits waits);
  // A heap whose later epoch covers what is queued on a stream that cannot be fenced now. Null if
  // that work has been waited for instead.
  std::shared_ptr<StreamHeap> or_other_context(std::shared_ptr<StreamHeap> heap,
                                               const StreamRef& stream);
  std::optional<Nodes> end_of_temporary(const BlockUses& uses, const CapturePoint& point,
                                        const StreamRef& stream);
  void release_after_wait() noexcept;

  Tiers& tiers_;
  ArenaParts& parts_;
  Finisher& finisher_;
  Trimmer& trimmer_;
  const Allocator& allocator_;
};

}  // namespace warmpool
