// The right bytes arrive, whatever their size, place and kind, and by the way that was meant.
#include "transfer/fixture.hpp"

namespace warmpool {
namespace {

using Copies = CopyTest;

TEST_F(Copies, OddSizesAtOddOffsetsArriveAndTheirNeighboursStay) {
  unsigned seed = 0;
  for (const Bytes bytes : {Bytes{1}, Bytes{4097}, 512 * kKiB, 512 * kKiB + 1, 2 * kMiB - 1,
                            2 * kMiB, 2 * kMiB + 1, 4 * kMiB, kLarge, 17 * kMiB + 13}) {
    SCOPED_TRACE(bytes);
    const DeviceBytes device(bytes + 64);
    Buffer8 on_device = pattern(bytes + 64, ++seed);
    device.write(on_device, stream);
    Buffer8 host = pattern(bytes + 64, ++seed);
    pool().copy_to_device(device.at(7), &host[33], bytes, stream);
    std::memcpy(&on_device[7], &host[33], bytes);
    EXPECT_TRUE(same(device.read(stream), on_device));

    Buffer8 expected = host;
    pool().copy_to_host(&host[1], device.at(61), bytes, stream);
    std::memcpy(&expected[1], &on_device[61], bytes);
    EXPECT_TRUE(same(host, expected));
  }
  EXPECT_TRUE(has_staged());
}

TEST_F(Copies, ASmallOneIsOneDriverCopyAndPinsNothing) {
  const DeviceBytes device(kMiB);
  Buffer8 host(kMiB);
  pool().copy_to_device(device.at(), host.data(), 1, stream);
  const auto before = sim::calls("*");
  pool().copy_to_device(device.at(), host.data(), kMiB, stream);
  EXPECT_LE(sim::calls("*") - before, 8U);
  EXPECT_EQ(sim::calls("cuEventRecord"), 0U);
  pool().copy_to_host(host.data(), device.at(), 512 * kKiB - 1, stream);
  EXPECT_EQ(sim::calls("cuMemcpyHtoDAsync"), 2U);
  EXPECT_EQ(sim::calls("cuMemcpyDtoHAsync"), 1U);
  EXPECT_FALSE(has_staged());
  pool().copy_to_host(host.data(), device.at(), 512 * kKiB, stream);
  EXPECT_TRUE(has_staged());
}

TEST_F(Copies, OneThreadLeavesALargeCopyToTheDriver) {
  settings.copy_threads = 1;
  round_trip(kLarge, stream);
  EXPECT_FALSE(has_staged());
}

TEST_F(Copies, StagingIsBoundedHoweverLargeAndManyTheCopies) {
  const DeviceBytes device(40 * kMiB);
  Buffer8 host(40 * kMiB);
  round_trip(host, device, stream);
  for (int i = 0; i < 3; ++i) pool().copy_to_device(device.at(), host.data(), 16 * kMiB, stream);
  EXPECT_EQ(pool().pinned_stats().reserved_bytes, 16 * kMiB);
  EXPECT_EQ(pool().pinned_stats().failed_allocations, 0U);
}

TEST_F(Copies, PinnedMemoryGoesDirectAndIsSafeOnReturn) {
  const DeviceBytes device(kLarge);
  void* host = nullptr;
  EXPECT_OK(cuMemHostAlloc(&host, kLarge, 0));
  for (const Bytes bytes : {kSmall, kLarge}) {
    round_trip({static_cast<char*>(host), bytes}, device, stream);
  }
  EXPECT_FALSE(has_staged());
  EXPECT_OK(cuMemFreeHost(host));
}

TEST_F(Copies, PinnedMemoryIsReadInTheStreamsOrder) {
  const DeviceBytes first(kLarge);
  const DeviceBytes second(kLarge);
  const Buffer8 data = pattern(kLarge, 1);
  first.write(data, stream);
  void* host = pool().allocate_pinned(kLarge);
  EXPECT_OK(cuMemcpyDtoHAsync(host, reinterpret_cast<CUdeviceptr>(first.at()), kLarge, stream));
  pool().copy_to_device(second.at(), host, kLarge, stream);
  EXPECT_TRUE(same(second.read(stream), data));
  pool().deallocate_pinned(host);
}

TEST_F(Copies, PartlyPinnedMemoryArrivesWhicheverThirdsArePinned) {
  for (const Bytes third : {kSmall, kMiB * 3 / 2}) {
    const DeviceBytes device(3 * third);
    Buffer8 host(3 * third);
    for (unsigned pinned = 1; pinned < 8; ++pinned) {
      SCOPED_TRACE(testing::Message() << third << " " << pinned);
      std::vector<char*> parts;
      for (unsigned i = 0; i < 3; ++i) {
        if ((pinned >> i & 1U) != 0) parts.push_back(&host[i * third]);
      }
      for (char* part : parts) EXPECT_OK(cuMemHostRegister(part, third, 0));
      round_trip(host, device, stream, pinned);
      for (char* part : parts) EXPECT_OK(cuMemHostUnregister(part));
    }
  }
}

TEST_F(Copies, ADeviceThatUsesTheHostsPageTablesIsLeftToItAndWaitedFor) {
  boot({.host_page_tables = true});
  const DeviceBytes device(kLarge);
  Buffer8 host(kLarge);
  round_trip(host, device, stream);
  EXPECT_FALSE(has_staged());
  EXPECT_FALSE(
      Stall(stream).lets_through([&] { pool().copy_to_device(device.at(), &host[0], 1, stream); }));
}

TEST_F(Copies, ATightPinnedLimitMeansSmallerChunks) {
  settings.pinned_limit = 2 * kMiB;
  void* own = pool().allocate_pinned(kMiB);
  Buffer8 host(kLarge);
  round_trip(host, DeviceBytes(kLarge), stream);
  EXPECT_GT(sim::calls("cuMemcpyHtoDAsync"), kLarge / (256 * kKiB));
  EXPECT_GT(sim::calls("cuMemcpyDtoHAsync"), kLarge / (256 * kKiB));
  pool().deallocate_pinned(own);
}

TEST_F(Copies, WithNoPinnedMemoryTheDriverCopies) {
  sim::fail("cuMemHostRegister", CUDA_ERROR_NOT_SUPPORTED, 0, 1000);
  sim::fail("cuMemHostAlloc", CUDA_ERROR_NOT_SUPPORTED, 0, 1000);
  round_trip(kLarge, stream);
  EXPECT_FALSE(has_staged());
}

TEST_F(Copies, SeveralThreadsShareTheWorkersAndATightLimit) {
  settings.pinned_limit = 6 * kMiB;
  pool();
  std::vector<std::future<void>> callers;
  callers.reserve(4);
  for (unsigned seed = 0; seed < 4; ++seed) {
    callers.push_back(start([this, seed] {
      std::minstd_rand random(seed + 1);
      CUstream own = seed % 2 == 0 ? new_stream() : CU_STREAM_PER_THREAD;
      const DeviceBytes device(6 * kMiB);
      Buffer8 host(6 * kMiB);
      for (unsigned i = 0; i < 5; ++i) {
        const Bytes bytes = 1 + random() % (i == 0 ? kSmall : host.size() - 64);
        round_trip({&host[random() % 64], bytes}, device, own, 100 * seed + 2 * i);
      }
    }));
  }
  for (auto& caller : callers) caller.get();
  EXPECT_TRUE(has_staged());
}

using Batches = CopyTest;

std::vector<Copy> reversed(std::vector<Copy> pieces) {
  for (Copy& piece : pieces) piece = {const_cast<void*>(piece.from), piece.to, piece.bytes};
  return pieces;
}

TEST_F(Batches, ScatteredPiecesOfAnySizeAndKindArrive) {
  constexpr Bytes kBytes = 7 * kMiB;
  const DeviceBytes device(kBytes);
  Buffer8 expected(kBytes);
  device.write(expected, stream);
  Buffer8 host = pattern(kBytes, 1);
  EXPECT_OK(cuMemHostRegister(host.data(), 300 * kKiB, 0));
  std::minstd_rand random(1);
  std::vector<Copy> pieces{{nullptr, nullptr, 0}};
  for (Bytes from = 0, to = 0; std::max(from, to) < 6 * kMiB;) {
    const Bytes bytes = random() % (random() % 16 == 0 ? 600 * kKiB : 3000);
    pieces.push_back({device.at(to), &host[from], bytes});
    std::memcpy(&expected[to], &host[from], bytes);
    from += bytes + random() % 2;
    to += bytes + random() % 2;
  }
  pool().copy_to_device(pieces.data(), pieces.size(), stream);
  EXPECT_TRUE(same(device.read(stream), expected));

  const Buffer8 before = host;
  const std::vector<Copy> back = reversed(pieces);
  for (const Copy& piece : std::span(back).subspan(1)) std::memset(piece.to, 0, piece.bytes);
  pool().copy_to_host(back.data(), back.size(), stream);
  EXPECT_TRUE(same(host, before));
  EXPECT_OK(cuMemHostUnregister(host.data()));
}

TEST_F(Batches, PiecesThatLieEndToEndOnTheDeviceGoAsOneCopy) {
  const DeviceBytes device(100 * kSmall);
  Buffer8 host(200 * kSmall);
  for (const Bytes stride : {kSmall, 2 * kSmall}) {
    std::vector<Copy> pieces;
    for (Bytes i = 0; i < 100; ++i) {
      pieces.push_back({device.at(i * kSmall), &host[i * stride], kSmall});
    }
    pool().copy_to_device(pieces.data(), pieces.size(), stream);
    pool().copy_to_host(reversed(pieces).data(), pieces.size(), stream);
    EXPECT_EQ(has_staged(), stride != kSmall);
  }
  EXPECT_EQ(sim::calls("cuMemcpyHtoDAsync"), 2U);
  EXPECT_EQ(sim::calls("cuMemcpyDtoHAsync"), 2U);
}

TEST_F(Batches, NeighbouringAllocationsAreNotMerged) {
  const DeviceBytes first(512);
  const DeviceBytes second(512);
  ASSERT_EQ(second.at(), first.at(512));
  const Buffer8 host = pattern(1024, 1);
  const std::array pieces{Copy{first.at(), &host[0], 512}, Copy{second.at(), &host[512], 512}};
  pool().copy_to_device(pieces.data(), pieces.size(), stream);
  EXPECT_TRUE(same(second.read(stream), std::span(host).last(512)));
}

TEST_F(Batches, NothingToCopyAsksTheDriverNothing) {
  Pool& made = pool();
  const auto before = sim::calls("*");
  made.copy_to_device(nullptr, nullptr, 0, stream);
  made.copy_to_host(nullptr, 0, stream);
  EXPECT_EQ(sim::calls("*"), before);
}

TEST_F(Batches, ABadPieceIsNamedBeforeAnythingIsCopied) {
  const DeviceBytes device(kSmall);
  Buffer8 host(kSmall);
  const auto send = [&](Copy bad) {
    const std::array pieces{Copy{device.at(), host.data(), 1}, bad};
    pool().copy_to_device(pieces.data(), pieces.size(), stream);
  };
  EXPECT_REFUSED(send({nullptr, host.data(), 1}), "in piece 1, the destination is null");
  EXPECT_REFUSED(send({device.at(), nullptr, 1}), "the source is null");
  EXPECT_REFUSED(send({device.at(), host.data(), SIZE_MAX}), "past the end");
  EXPECT_REFUSED(send({pointer_to(Address{SIZE_MAX}), host.data(), 2}), "past the end");
  EXPECT_REFUSED(send({host.data(), device.at(), 1}), "is device memory");
  EXPECT_REFUSED(pool().copy_to_host(device.at(), host.data(), kLarge, stream), "is device memory");
  EXPECT_EQ(sim::calls("cuMemcpyHtoDAsync") + sim::calls("cuMemcpyDtoHAsync"), 0U);
}

}  // namespace
}  // namespace warmpool
