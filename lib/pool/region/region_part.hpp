#pragma once

#include <memory>
#include <mutex>

#include "pool/arenas.hpp"
#include "pool/region/named_region.hpp"
#include "pool/region/saved_contents.hpp"

namespace warmpool {

namespace detail {
class KindPools;
}

// What one pool holds of a region: an arena of its own, under the same limit as the pool's other
// device memory. The steps of a change are called as in Note [Changing a region].
class RegionPart {
 public:
  RegionPart(NamedRegion& its_region, detail::KindPools& pools, RegionPart* its_older);

  // A pause takes these steps. If one of the first two throws, `run_again` undoes them.
  void refuse_if_exported();
  void prepare_pause(Contents contents);
  void give_up_pages() noexcept;

  // A resume takes these steps. If one of the first two throws, `give_up_pages` undoes them.
  void restore_pages();
  void restore_contents();
  void run_again() noexcept;

  // Keeps the paused blocks out of the pool's peak of live bytes. Call it after each free.
  void recount() noexcept;

  // If the region is paused, frees the pinned blocks that hold only what has been freed since.
  void drop_freed_contents();

  // Returns whether a block that names the pool may still exist.
  bool destroy() noexcept;

  NamedRegion& region;
  RegionPart* const older;  // In its pool's list.
  Arenas arenas;

 private:
  // Null if the part has no memory, as after a device reset.
  Arena* living_arena();
  // The arena that the pause found, or null if that has been closed since.
  Arena* paused_arena();
  void save(Arena& arena);

  detail::KindPools& pools_;

  // A change has `saved_` to itself. While the region is paused, `saved_mutex_` guards it.
  std::mutex saved_mutex_;  // It comes before every other lock.
  SavedContents saved_;

  std::mutex count_mutex_;  // It comes before the shared heap's lock, and guards what follows.
  std::shared_ptr<Arena> paused_;  // From the first step of a pause to the last of the resume.
  Bytes set_aside_ = 0;            // Its live bytes that the peak does not count.
};

}  // namespace warmpool
