// A copy that fails half way leaves the host's memory alone, and loses no staging block.
#include <thread>

#include "transfer/fixture.hpp"
#include "transfer/pipeline.hpp"

namespace warmpool {
namespace {

class CopyFailures : public CopyTest {
 protected:
  CopyFailures() { settings.log_level = LogLevel::off; }

  // Fails each driver call of the copy in turn, until one runs with no failure.
  void fail_in_turn(Direction direction, std::span<char> host) {
    const DeviceBytes device(host.size());
    const Buffer8 data = pattern(host.size(), 1);
    const Buffer8 zeros(host.size());
    round_trip(host, device, stream);
    for (int skip = 0;; ++skip) {
      SCOPED_TRACE(skip);
      const bool sending = direction == Direction::to_device;
      std::memcpy(host.data(), (sending ? data : zeros).data(), host.size());
      device.write(sending ? zeros : data, stream);
      const bool copied =
          attempt(skip, [&] { copy(direction, host.data(), device.at(), host.size(), stream); });
      sim::host_use(host.data(), host.size());
      if (copied) {
        EXPECT_TRUE(same(host, data) && same(device.read(stream), data));
      }
      std::memset(host.data(), 0, host.size());  // ThreadSanitizer reports a worker that is left.
      EXPECT_EQ(pool().pinned_stats().live_bytes, 0U);
      EXPECT_NO_VIOLATION();
      if (calls_ <= static_cast<std::uint64_t>(skip) || HasFailure()) break;
    }
    round_trip(host, device, stream);
  }

  bool attempt(int skip, const std::function<void()>& call) {
    const auto before = sim::calls("*");
    sim::fail("*", CUDA_ERROR_UNKNOWN, skip);
    bool succeeded = true;
    try {
      call();
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("warmpool: cannot"));
      succeeded = false;
    }
    sim::stop_failing();
    calls_ = sim::calls("*") - before;
    return succeeded;
  }

 private:
  std::uint64_t calls_ = 0;
};

TEST_F(CopyFailures, AnyCallOfAStagedCopyToTheDeviceMayFail) {
  settings.pinned_limit = 2 * kMiB;
  Buffer8 host(3 * kMiB);
  fail_in_turn(Direction::to_device, host);
  EXPECT_TRUE(has_staged());
}

TEST_F(CopyFailures, AnyCallOfAStagedCopyToTheHostMayFail) {
  settings.pinned_limit = 2 * kMiB;
  Buffer8 host(4 * kMiB);
  fail_in_turn(Direction::to_host, host);
  EXPECT_TRUE(has_staged());
}

TEST_F(CopyFailures, AnyCallOfADirectCopyMayFail) {
  // Two pinned runs, and a pageable one with a pinned end.
  Buffer8 host(4 * kSmall);
  const std::array pinned{&host[0], &host[kSmall], &host[3 * kSmall]};
  for (char* part : pinned) EXPECT_OK(cuMemHostRegister(part, kSmall, 0));
  for (const Direction direction : kDirections) fail_in_turn(direction, host);
  for (char* part : pinned) EXPECT_OK(cuMemHostUnregister(part));
}

TEST_F(CopyFailures, AnyCallThatPinsTheFirstBlockMayFail) {
  const DeviceBytes device(16 * kSmall);
  const Buffer8 host = pattern(16 * kSmall, 1);
  std::vector<Copy> pieces;
  for (Bytes at = 0; at < host.size(); at += 2 * kSmall) {
    pieces.push_back({device.at(at), &host[at], kSmall});
  }
  const auto send = [&] { pool().copy_to_device(pieces.data(), pieces.size(), stream); };
  for (int skip = 0; skip < 100 && !HasFailure(); ++skip) {
    SCOPED_TRACE(skip);
    destroy_pool();
    static_cast<void>(pool().backing());
    attempt(skip, send);
    send();
    EXPECT_EQ(pool().pinned_stats().live_bytes, 0U);
  }
}

TEST_F(CopyFailures, AKernelFaultHalfWayIsReportedAndAResetMendsIt) {
  {
    const DeviceBytes device(kLarge);
    Buffer8 host(kLarge);
    int copies = 0;
    sim::on_call("cuMemcpyHtoDAsync", [&] {
      if (++copies == 3) sim::fault();
    });
    EXPECT_REFUSED(pool().copy_to_device(device.at(), host.data(), kLarge, stream), "faulted");
    sim::on_call("cuMemcpyHtoDAsync", {});
  }
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  enter_device(0);
  round_trip(kLarge, new_stream());
}

TEST(CopyWorkers, NoWorkerIsAtTheSlicesOnceTheOfferIsGone) {
  using namespace transfer;
  CopyWorkers workers(3);
  Buffer8 host(4 * kMiB);
  std::vector<std::byte> block(host.size(), std::byte{1});
  const std::array runs{transfer::Run{reinterpret_cast<std::byte*>(host.data()), 0, host.size()}};
  const ChunkPlan plan(host.size(), ChunkPlan::kLargest);
  for (int round = 0; round < 60; ++round) {
    Slices slices(Direction::to_host, runs, plan, block.data());
    {
      const CopyWorkers::Offer offer(&workers, slices);
      for (std::size_t chunk = 0; chunk < plan.chunks; ++chunk) slices.open(chunk);
      offer.announce();
      std::this_thread::sleep_for(std::chrono::microseconds(round % 50));
    }
    const Buffer8 left = host;
    std::this_thread::yield();
    ASSERT_TRUE(same(host, left));
    std::memset(host.data(), 0, host.size());
  }
}

}  // namespace
}  // namespace warmpool
