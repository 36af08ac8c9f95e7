// What the preload must not take for granted of the host or of the program's build.
#include "preload/clients.hpp"

namespace warmpool {
namespace {

TEST(PreloadHost, IdleMemoryGoesBackThoughTheWallClockIsSetBack) {
  EXPECT_EQ(run({"--idle-release", "200ms"}, {client("odd_host"), "clock"}).out, "done\n");
}

TEST(PreloadHost, LargePinnedBlocksBeginAPageOfAnySize) {
  EXPECT_EQ(run({}, {client("odd_host"), "pages"}).out, "done\n");
}

TEST(PreloadHost, AProgramWithAddressSanitizerStarts) {
  const std::string program = client("sanitized");
  // GCC 12's cannot start under the wide address randomisation of recent kernels.
  if (run({}, {"env", "-u", "LD_PRELOAD", "setarch", "-R", program}).status != 0) {
    GTEST_SKIP() << "AddressSanitizer does not work here even without the preload";
  }
  EXPECT_EQ(run({}, {"setarch", "-R", program}).out, "pooled\n");
  EXPECT_EQ(run({}, {"env", "-u", "ASAN_OPTIONS", "setarch", "-R", program}).out, "pooled\n");
}

}  // namespace
}  // namespace warmpool
