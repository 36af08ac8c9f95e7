// Thrust's vectors and temporaries in the pool. A kernel's first launch may wait for the device, so
// a test about waiting runs its algorithms once beforehand.
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/universal_vector.h>

#include <future>
#include <optional>
#include <utility>

#include "gpu/fixture.hpp"
#include "warmpool/thrust.hpp"

namespace warmpool::gpu {
namespace {

using Allocator = ThrustAllocator<int>;
using Vector = thrust::device_vector<int, Allocator>;

constexpr int kCount = 1 << 20;
constexpr std::size_t kBytes = kCount * sizeof(int);
constexpr unsigned kDelayMicroseconds = 100'000;

using ThrustVector = BackingTest;
using ThrustPolicy = BackingTest;

int* start_of(Vector& vector) { return thrust::raw_pointer_cast(vector.data()); }

bool is_all(const Vector& vector, int value) {
  return thrust::count(vector.begin(), vector.end(), value) == static_cast<long>(vector.size());
}

TEST_P(ThrustVector, LivesInThePoolThroughGrowthAndCopies) {
  Pool pool(settings());
  for (const Allocator& allocator : {Allocator(pool), Allocator(stream(), pool)}) {
    Vector vector(1000, 7, allocator);
    vector.resize(kCount, 7);
    vector.push_back(7);
    Vector copy = vector;
    EXPECT_TRUE(pool.owns(start_of(vector)));
    EXPECT_TRUE(pool.owns(start_of(copy)));
    EXPECT_EQ(pool.stats().live_blocks, 2U);
    EXPECT_TRUE(is_all(copy, 7));
    EXPECT_EQ(thrust::host_vector<int>(copy).back(), 7);
  }
  EXPECT_TRUE(gives_everything_back(pool));
}

TEST_P(ThrustVector, AManagedOneIsSharedByTheHostAndTheDevice) {
  using Managed = ThrustManagedAllocator<int>;
  Pool pool(settings());
  for (const Managed& allocator : {Managed(pool), Managed(stream(), pool)}) {
    thrust::universal_vector<int, Managed> vector(1000, 7, allocator);
    vector.resize(kCount, 7);
    int& last = vector[kCount - 1];
    last = 8;
    EXPECT_TRUE(pool.owns_managed(thrust::raw_pointer_cast(vector.data())));
    EXPECT_EQ(thrust::count(vector.begin(), vector.end(), 7), kCount - 1);
  }
  EXPECT_EQ(pool.managed_stats().live_blocks, 0U);
}

TEST_P(ThrustVector, UsesTheDefaultPoolUnlessGivenAnother) {
  Vector plain(kCount);
  Vector ordered(kCount, Allocator(stream()));
  EXPECT_TRUE(default_pool().owns(start_of(plain)));
  EXPECT_TRUE(default_pool().owns(start_of(ordered)));
}

TEST_P(ThrustVector, BlocksReturnToTheirOwnPoolsAfterSwapsAndMoves) {
  Pool first(settings());
  Pool second(settings());
  {
    Vector a(kCount, 1, Allocator(first));
    Vector b(kCount, 2, Allocator(stream(), second));
    Vector c(kCount, 3, Allocator(first));
    a.swap(b);
    c = std::move(a);
    EXPECT_TRUE(second.owns(start_of(c)));
    EXPECT_TRUE(is_all(c, 2));
  }
  EXPECT_EQ(first.stats().live_blocks, 0U);
  EXPECT_EQ(second.stats().live_blocks, 0U);
}

TEST_P(ThrustVector, FillIsNotOverwrittenByTheBlocksLastOwner) {
  Pool pool(settings());
  ASSERT_TRUE(is_all(Vector(kCount, 7), 7));
  const Block earlier = take(pool, kBytes, stream());
  delay(kDelayMicroseconds, stream());
  fill(earlier, 1, stream());
  pool.deallocate(earlier.data, stream());

  Vector vector(kCount, 7, Allocator(stream(), pool));
  EXPECT_EQ(start_of(vector), earlier.data);
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT_TRUE(is_all(vector, 7));
}

TEST_P(ThrustVector, WithAStreamWaitsForNoOtherStreamAndIsFreedWithoutWaiting) {
  Pool pool(settings());
  const Allocator allocator(stream(), pool);
  ASSERT_TRUE(is_all(Vector(kCount, 7, allocator), 7));
  const OwnedStream other = make_stream();
  Gate gate;
  gate.hold(other.get());
  {
    const Vector vector(kCount, 7, allocator);
    gate.hold(stream());
  }
  EXPECT_TRUE(gate.open());
}

TEST_P(ThrustVector, WithoutAStreamIsFreedOnceTheDeviceHasFinished) {
  Pool pool(settings());
  {
    const Vector vector(kCount, 7, Allocator(pool));
    delay(kDelayMicroseconds, stream());
  }
  EXPECT_EQ(cudaStreamQuery(stream()), cudaSuccess);
}

TEST_P(ThrustVector, OfAnotherThreadsDefaultStreamIsFreedOnceThatHasFinished) {
  Pool pool(settings());
  std::optional<Vector> vector;
  vector.emplace(kCount, 7, Allocator(cudaStreamPerThread, pool));
  delay(kDelayMicroseconds, cudaStreamPerThread);
  std::async(std::launch::async, [&] { vector.reset(); }).get();
  EXPECT_EQ(cudaStreamQuery(cudaStreamPerThread), cudaSuccess);
  EXPECT_EQ(pool.stats().live_blocks, 0U);
}

TEST_P(ThrustVector, CountWhoseBytesWouldWrapIsOutOfMemory) {
  Pool pool(settings());
  for (Allocator allocator : {Allocator(pool), Allocator(stream(), pool)}) {
    EXPECT_THROW((void)allocator.allocate(SIZE_MAX / sizeof(int) + 2), OutOfMemory);
  }
}

ON_BOTH_BACKINGS(ThrustVector);

TEST_P(ThrustPolicy, TemporariesComeFromThePoolAndGoBack) {
  Pool pool(settings());
  const Attachment attached = pool.attach(stream());
  thrust::device_vector<int> keys(kCount);
  const auto sort_and_sum = [&](const auto& policy) {
    const std::uint64_t before = pool.stats().allocations;
    thrust::sequence(policy, keys.begin(), keys.end(), kCount, -1);
    thrust::sort(policy, keys.begin(), keys.end());
    EXPECT_EQ(thrust::reduce(policy, keys.begin(), keys.begin() + 100), 5050);
    EXPECT_GE(pool.stats().allocations, before + 2);
    EXPECT_EQ(pool.stats().live_blocks, 0U);
  };
  sort_and_sum(par(stream(), pool));
  sort_and_sum(par_nosync(attached, pool));
  sort_and_sum(par_nosync(cudaStreamPerThread, pool));
  sort_and_sum(par(cudaStream_t{}, pool));
  EXPECT_GE(pool.stats().peak_reserved_bytes, kBytes);
}

TEST_P(ThrustPolicy, ParWaitsForItsStreamAndParNosyncDoesNot) {
  Pool pool(settings());
  thrust::device_vector<int> ones(kCount, 1);
  thrust::device_vector<int> sums(kCount);
  // Kept, so that an allocator that it only referred to would be gone.
  const auto nosync = par_nosync(stream(), pool);
  for (int round = 0; round < 2; ++round) {
    delay(kDelayMicroseconds, stream());
    thrust::inclusive_scan(par(stream(), pool), ones.begin(), ones.end(), sums.begin());
    EXPECT_EQ(cudaStreamQuery(stream()), cudaSuccess);
  }
  thrust::inclusive_scan(nosync, sums.begin(), sums.begin() + 4, sums.begin());
  CUDA_OK(cudaDeviceSynchronize());

  Gate gate;
  gate.hold(stream());
  thrust::inclusive_scan(nosync, ones.begin(), ones.end(), sums.begin());
  EXPECT_TRUE(gate.open());
  CUDA_OK(cudaStreamSynchronize(stream()));
  EXPECT_EQ(int{sums[3]}, 4);
}

TEST_P(ThrustPolicy, TemporariesOfACaptureStayWithItsGraph) {
  Pool pool(settings());
  thrust::device_vector<int> keys(kCount);
  const auto sort = [&] {
    const auto policy = par_nosync(stream(), pool);
    thrust::sequence(policy, keys.begin(), keys.end(), kCount, -1);
    thrust::sort(policy, keys.begin(), keys.end());
  };
  sort();
  CUDA_OK(cudaDeviceSynchronize());
  const Executable executable = instantiate(capture(stream(), cudaStreamCaptureModeGlobal, sort));
  pool.trim();
  EXPECT_GE(pool.stats().graph_bytes, kBytes);

  keys[0] = -1;
  CUDA_OK(cudaGraphLaunch(executable.get(), stream()));
  CUDA_OK(cudaStreamSynchronize(stream()));
  EXPECT_EQ(int{keys[0]}, 1);
  EXPECT_TRUE(thrust::is_sorted(keys.begin(), keys.end()));
}

TEST_P(ThrustPolicy, TemporaryOverTheLimitIsOutOfMemory) {
  Settings limited = settings();
  limited.limit = 8 * kMiB;
  Pool pool(limited);
  thrust::device_vector<int> keys(8 * kCount);
  EXPECT_THROW(thrust::sort(par(stream(), pool), keys.begin(), keys.end()), OutOfMemory);
  EXPECT_EQ(pool.stats().live_blocks, 0U);
}

ON_BOTH_BACKINGS(ThrustPolicy);

}  // namespace
}  // namespace warmpool::gpu
