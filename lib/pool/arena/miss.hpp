#pragma once

#include <optional>

#include "pool/arena/ceilings.hpp"
#include "pool/arena/effort.hpp"
#include "pool/arena/trimmer.hpp"
#include "pool/arena/warm_up_turn.hpp"

namespace warmpool {

// What the misses of one arena work with, and what one of them leaves for the next.
struct MissSite {
  Tiers& tiers;
  Finisher& finisher;
  Trimmer& trimmer;
  WarmUpTurn warm_up{};
  // Two of the `Ceilings`, as the last miss has found them. Relaxed: they guard no data.
  std::atomic<Bytes> ample = Footprint::kNoLimit;
  std::atomic<Bytes> bound = Footprint::kNoLimit;
};

// One request that its stream's heap could not serve. `run` lists what is tried, in order of cost.
class Miss {
 public:
  Miss(MissSite& site, Lane& lane, const Request& request, Effort effort);

  // Gives none if the block does not fit.
  Extent run();

 private:
  // The steps that `run` tries.
  Extent take_finished_memory();
  Extent wait_for_warm_up();
  Extent recover_stranded_memory();
  Extent recover_unnamed_frees_early();
  Extent grow_while_ample();
  Extent take_from_busy_streams();
  Extent wait_briefly();
  Extent grow_within_bound();
  Extent rearrange();
  Extent wait_while_streams_progress();
  Extent recover_unnamed_frees();
  Extent grow_past_bound();
  Extent wait_for_everything();

  Bytes put_off_bytes();
  bool wait_for_unnamed_frees(Bytes ceiling, Bytes more = 0);
  Extent take_finished(Reach reach);
  Extent gather_and_grow(Bytes most, Means means);
  Extent grow(Bytes preferred, Bytes most, Means means);
  template <typename Retry>
  Extent retry_as_fences_finish(const StreamHeap* except, Bytes least, InFlight::Duration patience,
                                Retry retry);

  // The first call samples the live bytes, and later ones give the same answer.
  const Ceilings& ceilings();
  [[nodiscard]] bool fits_under(Bytes ceiling) const;

  MissSite& site_;
  Tiers& tiers_;
  Finisher& finisher_;
  ArenaParts& parts_;
  Lane& lane_;
  StreamHeap& stream_;
  const Request request_;
  const Effort effort_;

  Reach first_reach_ = Reach::lending;
  // `ceilings` sets the members below.
  bool several_threads_ = false;
  Bytes live_with_block_ = 0;
  Bytes stranded_ = 0;  // Freed blocks that wait for a stream which no call can fence.
  std::optional<Ceilings> ceilings_;
};

}  // namespace warmpool
