#pragma once

#include <optional>

#include "pool/arena.hpp"
#include "pool/ceilings.hpp"

namespace warmpool {

// One request that its stream's heap could not serve. `run` lists what is tried, in order of cost.
class Miss {
 public:
  Miss(Arena& arena, Lane& lane, const Request& request, Effort effort);

  // Gives none if the block does not fit.
  Extent run();

 private:
  // The steps.
  Extent take_finished_memory();
  Extent wait_for_warm_up();
  Extent recover_stranded_memory();
  Extent grow_while_ample();
  Extent take_from_busy_streams();
  Extent wait_briefly();
  Extent grow_within_bound();
  Extent rearrange();
  Extent wait_while_streams_progress();
  Extent grow_past_bound();
  Extent wait_for_everything();

  Extent take_finished(Reach reach);
  Extent gather_and_grow(Bytes most, Means means);
  Extent grow(Bytes preferred, Bytes most, Means means);
  template <typename Retry>
  Extent retry_as_fences_finish(const StreamHeap* except, Bytes least, InFlight::Duration patience,
                                Retry retry);

  // From a new sample of the live bytes, taken once.
  const Ceilings& ceilings();
  [[nodiscard]] bool fits_under(Bytes ceiling) const;

  Arena& arena_;
  ArenaParts& parts_;
  Lane& lane_;
  StreamHeap& stream_;
  const Request request_;
  const Effort effort_;

  Reach first_reach_ = Reach::lending;
  // `ceilings` sets the rest.
  bool several_threads_ = false;
  Bytes live_with_block_ = 0;
  Bytes stranded_ = 0;  // Freed blocks that wait for a stream which no call can fence.
  std::optional<Ceilings> ceilings_;
};

}  // namespace warmpool
