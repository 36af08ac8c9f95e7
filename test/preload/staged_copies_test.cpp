// Copies of pageable memory, which the preload stages where the program cannot tell.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "pool/threads.hpp"
#include "preload/fixture.hpp"

namespace warmpool {
namespace {

class StagedCopies : public PreloadFixture {
 protected:
  using Data = std::vector<char>;

  static constexpr Bytes kBytes = 4 * kMiB + 12;
  static constexpr Bytes kRepaying = 192 * kMiB;

  void SetUp() override {}

  void boot_with_threads() { boot({{"WARMPOOL_COPY_THREADS", "3"}}); }

  void start_staging() {
    boot_with_threads();
    copy_in_all(kRepaying);
    ASSERT_GT(sim::resources().pinned_bytes, 0U);
  }

  static void copy_in_all(Bytes total) {
    const Data data(8 * kMiB);
    const CUdeviceptr block = allocate(data.size());
    for (Bytes done = 0; done < total; done += data.size())
      EXPECT_OK(cuMemcpyHtoD(block, data.data(), data.size()));
    EXPECT_OK(cuMemFree(block));
  }

  // The period is a prime, so that a misplaced row or chunk does not match.
  static Data numbered(Bytes bytes) {
    constexpr Bytes kPeriod = 251;
    Data data(bytes);
    for (Bytes at = 0; at < kPeriod; ++at) data[at] = static_cast<char>(at + 1);
    for (Bytes at = kPeriod; at < bytes; at *= 2)
      std::memcpy(&data[at], data.data(), std::min(at, bytes - at));
    return data;
  }

  // Staging makes several asynchronous copies of its own. So may an asynchronous call that is left
  // to the driver, but no more than `unstaged`.
  template <typename Call>
  static bool is_staged(Call call, CUresult expected = CUDA_SUCCESS, std::uint64_t unstaged = 2) {
    const auto transfers = [] {
      return sim::calls("cuMemcpyHtoDAsync") + sim::calls("cuMemcpyDtoHAsync") +
             sim::calls("cuMemcpy2DAsync");
    };
    const std::uint64_t before = transfers();
    EXPECT_EQ(call(), expected);
    return transfers() > before + unstaged;
  }

  static void expect_staged_round_trip(CUdeviceptr device) {
    const Data sent = numbered(kBytes);
    Data received(kBytes);
    EXPECT_TRUE(is_staged([&] { return cuMemcpyHtoD(device, sent.data(), kBytes); }));
    EXPECT_TRUE(is_staged([&] { return cuMemcpyDtoH(received.data(), device, kBytes); }));
    EXPECT_TRUE(received == sent);
  }

  // Four pages of addresses, of which `pages` are mapped.
  static CUdeviceptr map(std::initializer_list<Bytes> pages) {
    CUdeviceptr begin = 0;
    EXPECT_OK(cuMemAddressReserve(&begin, 8 * kMiB, 0, 0, 0));
    const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                 CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    for (const Bytes page : pages) {
      EXPECT_OK(cuMemMap(begin + page * 2 * kMiB, 2 * kMiB, 0, create_unpooled(2 * kMiB), 0));
      EXPECT_OK(cuMemSetAccess(begin + page * 2 * kMiB, 2 * kMiB, &access, 1));
    }
    return begin;
  }

  static CUDA_MEMCPY2D rows_to_device(CUdeviceptr device, Bytes device_pitch, const Data& host,
                                      Bytes host_pitch, Bytes width, Bytes rows) {
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = host.data();
    copy.srcPitch = host_pitch;
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.dstDevice = device;
    copy.dstPitch = device_pitch;
    copy.WidthInBytes = width;
    copy.Height = rows;
    return copy;
  }

  static CUdeviceptr zeroed(Bytes bytes) {
    const CUdeviceptr block = allocate(bytes);
    EXPECT_OK(cuMemsetD8(block, 0, bytes));
    return block;
  }

  static Data read(CUdeviceptr device, Bytes bytes) {
    Data data(bytes);
    EXPECT_OK(cuMemcpyDtoH(data.data(), device, bytes));
    return data;
  }

  static CUdeviceptr as_number(const Data& data) { return number(address_of(data.data())); }
};

TEST_F(StagedCopies, AFewCopiesPinNothing) {
  boot_with_threads();
  copy_in_all(16 * kMiB);
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));  // It waits for a start that is under way.
  EXPECT_EQ(sim::calls("cuMemHostRegister"), 0U);
}

TEST_F(StagedCopies, TheStartHoldsUpAResetButNoCopy) {
  boot_with_threads();
  std::atomic<int> step = 0;
  sim::on_call("cuMemHostRegister", [&] {
    for (step = 1; step != 2;) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    step = 3;
  });
  copy_in_all(24 * kMiB);
  while (step != 1) std::this_thread::yield();
  copy_in_all(24 * kMiB);
  step = 2;
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_EQ(step, 3);
  sim::on_call("cuMemHostRegister", {});
}

TEST_F(StagedCopies, TheSettingTurnsThemOff) {
  boot({{"WARMPOOL_COPY_THREADS", "3"}, {"WARMPOOL_STAGE_COPIES", "off"}});
  copy_in_all(kRepaying);
  EXPECT_EQ(sim::resources().pinned_bytes, 0U);
}

TEST_F(StagedCopies, TheyTakeNothingFromAPinnedLimit) {
  boot({{"WARMPOOL_COPY_THREADS", "3"}, {"WARMPOOL_PINNED_LIMIT", "64MiB"}});
  copy_in_all(kRepaying);
  EXPECT_EQ(sim::resources().pinned_bytes, 0U);
}

TEST_F(StagedCopies, AThreadBoundToOneCoreLeavesThemToTheDriver) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<unsigned>(sched_getcpu()), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  boot({});
  copy_in_all(kRepaying);
  EXPECT_EQ(sim::resources().pinned_bytes, 0U);
}

TEST_F(StagedCopies, ASmallCopyCostsNoOtherDriverCall) {
  start_staging();
  const CUdeviceptr block = allocate(kMiB);
  const Data data(kMiB);
  const std::uint64_t before = sim::calls("cuPointerGetAttributes") + sim::calls("cuCtxGetCurrent");
  EXPECT_FALSE(is_staged([&] { return cuMemcpyHtoD(block, data.data(), kMiB); }));
  EXPECT_EQ(sim::calls("cuPointerGetAttributes") + sim::calls("cuCtxGetCurrent"), before);
}

TEST_F(StagedCopies, TheyBeginAtASmallerSizeToTheHostThanToTheDevice) {
  start_staging();
  constexpr Bytes kHalf = 512 * kKiB;
  const CUdeviceptr block = allocate(kHalf);
  const Data data = numbered(kHalf);
  Data back(kHalf);
  const auto host = reinterpret_cast<CUdeviceptr>(back.data());
  const auto staged = [](auto call) { return is_staged(call, CUDA_SUCCESS, 0); };
  EXPECT_FALSE(staged([&] { return cuMemcpyHtoD(block, data.data(), kHalf); }));
  EXPECT_FALSE(staged([&] { return cuMemcpyDtoH(back.data(), block, kHalf - 1); }));
  EXPECT_TRUE(staged([&] { return cuMemcpyDtoH(back.data(), block, kHalf); }));
  EXPECT_TRUE(back == data);
  EXPECT_TRUE(staged([&] { return cuMemcpy(host, block, kHalf); }));
  EXPECT_FALSE(staged([&] { return cuMemcpy(block, host, kHalf); }));
}

TEST_F(StagedCopies, EveryCallMovesTheSameBytes) {
  start_staging();
  // The device is quick, so an asynchronous copy finds its stream idle.
  sim::on_call("cuEventQuery", sim::finish_all);
  Data sent = numbered(kBytes);
  const CUdeviceptr block = allocate(kBytes);
  for (int way = 0; way < 4; ++way, ++sent[0]) {
    Data received(kBytes);
    EXPECT_TRUE(is_staged([&] {
      return way == 0   ? cuMemcpyHtoD(block, sent.data(), kBytes)
             : way == 1 ? cuMemcpy(block, as_number(sent), kBytes)
             : way == 2 ? cuMemcpyHtoDAsync(block, sent.data(), kBytes, stream)
                        : cuMemcpyAsync(block, as_number(sent), kBytes, stream);
    })) << way;
    EXPECT_TRUE(is_staged([&] {
      return way == 0   ? cuMemcpyDtoH(received.data(), block, kBytes)
             : way == 1 ? cuMemcpy(as_number(received), block, kBytes)
             : way == 2 ? cuMemcpyDtoHAsync(received.data(), block, kBytes, stream)
                        : cuMemcpyAsync(as_number(received), block, kBytes, stream);
    })) << way;
    EXPECT_TRUE(received == sent) << way;
  }
}

TEST_F(StagedCopies, MemoryThatIsNotPooledIsStagedToo) {
  start_staging();
  expect_staged_round_trip(map({0, 1, 2}) + 5);
}

TEST_F(StagedCopies, ABadRangeGetsTheDriversErrorAndChangesNothing) {
  start_staging();
  const Data data = numbered(6 * kMiB);
  const CUdeviceptr holed = map({0, 2});
  EXPECT_OK(cuMemsetD8(holed, 0, kMiB));
  EXPECT_EQ(cuMemcpyHtoD(holed, data.data(), data.size()), CUDA_ERROR_INVALID_VALUE);
  EXPECT_TRUE(read(holed, kMiB) == Data(kMiB));
  const CUdeviceptr block = zeroed(4 * kMiB);
  allocate(4 * kMiB);
  EXPECT_EQ(cuMemcpyHtoD(block, data.data(), data.size()), CUDA_ERROR_INVALID_VALUE);
  EXPECT_TRUE(read(block, kMiB) == Data(kMiB));
  EXPECT_EQ(cuMemcpyHtoD(block, nullptr, 4 * kMiB), CUDA_ERROR_INVALID_VALUE);
  sim::take_violations();
}

TEST_F(StagedCopies, PinnedAndManagedMemoryIsLeftToTheDriver) {
  start_staging();
  const CUdeviceptr block = allocate(kBytes);
  Data data(kBytes);
  void* const pinned = allocate_pinned(kBytes);
  CUdeviceptr managed = 0;
  EXPECT_OK(cuMemAllocManaged(&managed, kBytes, CU_MEM_ATTACH_GLOBAL));
  EXPECT_FALSE(is_staged([&] { return cuMemcpyHtoD(block, pinned, kBytes); }));
  EXPECT_FALSE(is_staged([&] { return cuMemcpyHtoD(managed, data.data(), kBytes); }));
  EXPECT_OK(cuMemHostRegister(&data[kBytes - kMiB], kMiB, 0));
  EXPECT_EQ(cuMemcpyHtoD(block, data.data(), kBytes), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemHostUnregister(&data[kBytes - kMiB]));
}

TEST_F(StagedCopies, AnotherContextsMemoryOrStreamIsLeftToTheDriver) {
  start_staging();
  const Data data(kBytes);
  const CUdeviceptr own = allocate(kBytes);
  CUcontext second = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&second, 1));
  EXPECT_OK(cuCtxSetCurrent(second));
  const CUdeviceptr foreign = allocate(kBytes);
  CUstream foreign_stream = new_stream();
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_FALSE(is_staged([&] { return cuMemcpyHtoD(foreign, data.data(), kBytes); }));
  EXPECT_FALSE(
      is_staged([&] { return cuMemcpyHtoDAsync(own, data.data(), kBytes, foreign_stream); }));
}

TEST_F(StagedCopies, ASynchronousCopyReadsItsSourceOnlyAfterEarlierWork) {
  start_staging();
  const CUdeviceptr block = allocate(kBytes);
  expect_staged_round_trip(block);
  CUstream blocking = nullptr;
  EXPECT_OK(cuStreamCreate(&blocking, 0));
  Data data(kBytes);
  const Stall host_function(blocking);
  auto copy = start([&] { EXPECT_OK(cuMemcpyHtoD(block, data.data(), kBytes)); });
  EXPECT_TRUE(eventually([] { return sim::blocked_threads() == 1; }));
  data[0] = 7;
  host_function.release();
  copy.get();
  EXPECT_EQ(read(block, 1)[0], 7);
}

TEST_F(StagedCopies, ASynchronousCopyHasArrivedWhenItReturns) {
  start_staging();
  const CUdeviceptr block = allocate(kBytes);
  const Data data(kBytes);
  EXPECT_TRUE(is_staged([&] { return cuMemcpyHtoD(block, data.data(), kBytes); }));
  sim::use(stream, pointer_to(Address{block}), kBytes);
}

TEST_F(StagedCopies, AnAsynchronousCopyDoesNotWaitForAKernelThatWaitsForTheHost) {
  start_staging();
  Data data(20 * kMiB);
  const CUdeviceptr block = allocate(data.size());
  CUstream blocking = nullptr;
  EXPECT_OK(cuStreamCreate(&blocking, 0));
  // The blocking stream itself is idle, but a copy on it follows the legacy stream.
  for (const auto& [stalled, used] :
       {std::pair(stream, stream), std::pair(CU_STREAM_LEGACY, blocking)}) {
    CUstream on = used;
    EXPECT_TRUE(Stall(stalled).lets_through([&] {
      EXPECT_OK(cuMemcpyHtoDAsync(block, data.data(), data.size(), on));
      EXPECT_OK(cuMemcpyDtoHAsync(data.data(), block, data.size(), on));
    }));
    EXPECT_OK(cuCtxSynchronize());
  }
}

TEST_F(StagedCopies, ACapturedCopyBecomesANode) {
  start_staging();
  const CUdeviceptr block = allocate(kBytes);
  const Data data(kBytes);
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_FALSE(is_staged([&] { return cuMemcpyHtoDAsync(block, data.data(), kBytes, stream); }));
  EXPECT_OK(end_capture());
}

TEST_F(StagedCopies, AfterAFailureTheDriverMakesTheCopyOrGivesItsError) {
  start_staging();
  const CUdeviceptr block = allocate(kBytes);
  const Data data = numbered(kBytes);
  sim::fail("cuMemcpyHtoDAsync", CUDA_ERROR_UNKNOWN, 3);
  EXPECT_OK(cuMemcpyHtoD(block, data.data(), kBytes));
  EXPECT_TRUE(read(block, kBytes) == data);
  sim::fault();
  EXPECT_EQ(cuMemcpyHtoD(block, data.data(), kBytes), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(StagedCopies, AForkedChildGetsTheDriversErrorAndItsParentGoesOn) {
  start_staging();
  const CUdeviceptr block = allocate(kBytes);
  const Data data(kBytes);
  const pid_t child = fork();
  if (child == 0)
    _exit(cuMemcpyHtoD(block, data.data(), kBytes) == CUDA_ERROR_NOT_INITIALIZED ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  expect_staged_round_trip(block);
}

TEST_F(StagedCopies, RowsLandInTheirPlacesAndTheGapsStay) {
  start_staging();
  constexpr Bytes kWidth = 30011;
  constexpr Bytes kRows = 150;
  for (const auto& [host_pitch, device_pitch] :
       {std::pair(kWidth + 9, kWidth + 500), std::pair(kWidth + 9, kWidth),
        std::pair(kWidth, kWidth + 500)}) {
    const Data sent = numbered(host_pitch * kRows);
    const CUdeviceptr block = zeroed(device_pitch * (kRows + 1));
    CUDA_MEMCPY2D copy = rows_to_device(block, device_pitch, sent, host_pitch, kWidth, kRows);
    copy.dstY = 1;
    copy.srcXInBytes = host_pitch - kWidth;
    EXPECT_TRUE(is_staged([&] { return cuMemcpy2D(&copy); }));
    Data on_device(device_pitch * (kRows + 1));
    Data on_host(sent.size());
    for (Bytes row = 0; row < kRows; ++row) {
      const char* const from = &sent[row * host_pitch + copy.srcXInBytes];
      std::memcpy(&on_device[(row + 1) * device_pitch], from, kWidth);
      std::memcpy(&on_host[row * host_pitch], from, kWidth);
    }
    EXPECT_TRUE(read(block, on_device.size()) == on_device);

    Data received(sent.size());
    CUDA_MEMCPY2D back{};
    back.srcMemoryType = back.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    back.srcDevice = block;
    back.srcY = 1;
    back.srcPitch = device_pitch;
    back.dstDevice = as_number(received);
    back.dstPitch = host_pitch;
    back.WidthInBytes = kWidth;
    back.Height = kRows;
    EXPECT_TRUE(is_staged([&] { return cuMemcpy2DUnaligned(&back); }));
    EXPECT_TRUE(received == on_host);
  }
}

TEST_F(StagedCopies, LayersLandInTheirPlaces) {
  start_staging();
  constexpr Bytes kWidth = 10007;
  constexpr Bytes kPitch = 10240;
  constexpr Bytes kRows = 50;
  constexpr Bytes kLayers = 5;
  const Data sent = numbered(kWidth * kRows * kLayers);
  for (const Bytes height : {kRows, kRows + 3}) {
    Data expected(kPitch * height * (kLayers + 1));
    CUDA_MEMCPY3D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = sent.data();
    copy.srcPitch = copy.WidthInBytes = kWidth;
    copy.srcHeight = copy.Height = kRows;
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.dstDevice = zeroed(expected.size());
    copy.dstPitch = kPitch;
    copy.dstHeight = height;
    copy.dstZ = 1;
    copy.Depth = kLayers;
    EXPECT_TRUE(is_staged([&] { return cuMemcpy3D(&copy); }));
    for (Bytes row = 0; row < kRows * kLayers; ++row) {
      std::memcpy(&expected[((row / kRows + 1) * height + row % kRows) * kPitch],
                  &sent[row * kWidth], kWidth);
    }
    EXPECT_TRUE(read(copy.dstDevice, expected.size()) == expected);
  }
}

TEST_F(StagedCopies, NarrowRowsAndBadPitchesAreLeftToTheDriver) {
  start_staging();
  const Data data(kBytes);
  const CUdeviceptr block = allocate(2 * kBytes);
  const CUDA_MEMCPY2D narrow = rows_to_device(block, 512, data, 500, 500, 4200);
  EXPECT_FALSE(is_staged([&] { return cuMemcpy2D(&narrow); }));
  const CUDA_MEMCPY2D overlapping = rows_to_device(block, kMiB, data, kMiB - 1, kMiB, 4);
  EXPECT_EQ(cuMemcpy2D(&overlapping), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpy2D(nullptr), CUDA_ERROR_INVALID_VALUE);
}

}  // namespace
}  // namespace warmpool
