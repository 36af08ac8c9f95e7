// A pool with enough threads to stage in both directions, whatever the machine has. A test fails if
// it leaves a staging block behind.
#pragma once

#include <algorithm>
#include <cstring>
#include <random>
#include <span>

#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {

using Buffer8 = std::vector<char>;

inline constexpr Bytes kSmall = 1000;
inline constexpr Bytes kLarge = 4 * kMiB + 4321;  // Staged in both directions.
inline constexpr std::array kDirections = {Direction::to_device, Direction::to_host};

// Its period is a prime, so a shift by a slice, a chunk or a staging block does not match.
inline Buffer8 pattern(Bytes bytes, unsigned seed) {
  constexpr Bytes kPeriod = 4099;
  Buffer8 data(bytes);
  std::minstd_rand random(seed + 1);
  for (Bytes at = 0; at < std::min(bytes, kPeriod); ++at) data[at] = static_cast<char>(random());
  for (Bytes at = kPeriod; at < bytes; at *= 2) {
    std::memcpy(&data[at], data.data(), std::min(at, bytes - at));
  }
  return data;
}

// Unlike EXPECT_EQ, it does not print megabytes.
inline bool same(std::span<const char> left, std::span<const char> right) {
  return left.size() == right.size() && std::memcmp(left.data(), right.data(), left.size()) == 0;
}

class CopyTest : public PoolTest {
 protected:
  CopyTest() { settings.copy_threads = 4; }

  void TearDown() override {
    sim::stop_failing();
    EXPECT_EQ(pool().pinned_stats().live_bytes, 0U);
    PoolTest::TearDown();
    EXPECT_EQ(sim::resources().pinned_bytes, 0U);
  }

  // From the driver, so the pool's counts are the copies' alone.
  class DeviceBytes {
   public:
    explicit DeviceBytes(Bytes bytes) : address_(new_block(bytes)), bytes_(bytes) {}
    DeviceBytes(const DeviceBytes&) = delete;
    DeviceBytes& operator=(const DeviceBytes&) = delete;
    ~DeviceBytes() { cuMemFree(address_); }

    [[nodiscard]] char* at(Bytes offset = 0) const {
      return reinterpret_cast<char*>(address_ + offset);
    }

    void write(const Buffer8& data, CUstream on) const {
      EXPECT_OK(cuMemcpyHtoDAsync(address_, data.data(), data.size(), on));
    }

    [[nodiscard]] Buffer8 read(CUstream on) const {
      Buffer8 data(bytes_);
      EXPECT_OK(cuMemcpyDtoHAsync(data.data(), address_, bytes_, on));
      EXPECT_OK(cuStreamSynchronize(on));
      return data;
    }

   private:
    CUdeviceptr address_;
    Bytes bytes_;
  };

  void copy(Direction direction, char* host, char* device, Bytes bytes, Stream on) {
    if (direction == Direction::to_device) {
      pool().copy_to_device(device, host, bytes, on);
    } else {
      pool().copy_to_host(host, device, bytes, on);
    }
  }

  // Each way is checked against the driver's own copy, and the host's bytes are used at once.
  void round_trip(std::span<char> host, const DeviceBytes& device, CUstream on, unsigned seed = 0) {
    const Buffer8 sent = pattern(host.size(), seed);
    std::memcpy(host.data(), sent.data(), sent.size());
    pool().copy_to_device(device.at(), host.data(), host.size(), on);
    sim::host_use(host.data(), host.size());
    std::memset(host.data(), 0, host.size());
    EXPECT_TRUE(same(std::span<const char>(device.read(on)).first(host.size()), sent));

    const Buffer8 fetched = pattern(host.size(), seed + 1);
    device.write(fetched, on);
    pool().copy_to_host(host.data(), device.at(), host.size(), on);
    sim::host_use(host.data(), host.size());
    EXPECT_TRUE(same(host, fetched));
  }

  void round_trip(Bytes bytes, CUstream on) {
    Buffer8 host(bytes);
    round_trip(host, DeviceBytes(bytes), on);
  }

  bool has_staged() { return pool().pinned_stats().reserved_bytes != 0; }
};

}  // namespace warmpool
