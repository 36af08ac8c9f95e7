// The walk of a region's blocks, which a pause hides from it.
#include "pause/fixture.hpp"
#include "pool/arena/census_taker.hpp"

namespace warmpool {
namespace {

using RegionCensus = RegionTest;

TEST_F(RegionCensus, InAPauseLetsNoBlockForgetItsStream) {
  constexpr Bytes kBytes = 4 * kMiB;
  detail::KindPool& memory = detail::LocalPool::of(pool()).device_memory();
  void* block = nullptr;
  on_another_thread([&] { block = in_region(kBytes); });  // The stream's lane ends with the thread.
  pause(name, Contents::drop);
  memory.visit_arenas([](Arenas& each) { take_census(each.latest()->tiers, false); });
  resume(name);

  const Region region(name);
  static_cast<void>(busy_block(kBytes, other));
  sim::use(stream, block, kBytes);
  memory.deallocate_on_own_stream(block);
  EXPECT_NE(busy_block(kBytes, other), block);
}

}  // namespace
}  // namespace warmpool
