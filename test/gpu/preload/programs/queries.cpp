// What a program can learn about its blocks.
#include <cuda.h>

#include <algorithm>
#include <cstdint>

#include "program.hpp"

namespace warmpool::gpu {
namespace {

CUdeviceptr number(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

std::string relation(const void* answer, const void* asked) {
  return answer == asked ? "same" : answer == nullptr ? "null" : "other";
}

// The value, or the error. Zeroed first, since attributes differ in width.
std::string attribute(CUpointer_attribute which, const char* pointer, std::uint64_t origin = 0) {
  static const auto get =
      reinterpret_cast<decltype(&cuPointerGetAttribute)>(driver_symbol("cuPointerGetAttribute"));
  std::uint64_t value = 0;
  const CUresult result = get(&value, which, number(pointer));
  return result == CUDA_SUCCESS ? std::to_string(static_cast<std::int64_t>(value - origin))
                                : "error " + std::to_string(result);
}

std::string range(const char* block, const char* pointer) {
  static const auto get =
      reinterpret_cast<decltype(&cuMemGetAddressRange)>(driver_symbol("cuMemGetAddressRange_v2"));
  CUdeviceptr begin = 0;
  std::size_t bytes = 0;
  const CUresult result = get(&begin, &bytes, number(pointer));
  if (result != CUDA_SUCCESS) return "error " + std::to_string(result);
  return std::to_string(static_cast<std::int64_t>(begin - number(block))) + " + " +
         std::to_string(bytes);
}

std::string kind(const char* pointer) {
  cudaPointerAttributes answer{};
  const std::string result = outcome(cudaPointerGetAttributes(&answer, pointer));
  return result + ", type " + std::to_string(answer.type) + " on " + std::to_string(answer.device) +
         ", device pointer " + relation(answer.devicePointer, pointer) + ", host pointer " +
         relation(answer.hostPointer, pointer);
}

void describe(const std::string& name, const char* block, std::size_t bytes) {
  const std::string what = name + " " + std::to_string(bytes);
  const char* const last = block + bytes - 1;
  say(what, kind(last));
  say(what + ", range", range(block, block) + "; from its last byte " + range(block, last) +
                            "; as attributes " +
                            attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, last, number(block)) +
                            " + " + attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, last));
}

void ranges(const Arguments& /*arguments*/) {
  for (const std::size_t bytes : {1UL, 1000UL, 5000UL, kMiB + 1, 10 * kMiB}) {
    // So that a larger, cached block serves the request.
    CUDA_OK(cudaFree(device_block(bytes + bytes / 16)));
    describe("device", device_block(bytes), bytes);
    describe("pinned", pinned_block(bytes), bytes);
  }
  void* pitched = nullptr;
  std::size_t pitch = 0;
  CUDA_OK(cudaMallocPitch(&pitched, &pitch, 700, 9));
  describe("pitched", static_cast<char*>(pitched), 8 * pitch + 700);

  char* const block = device_block(9 * kMiB + 1);
  note("the range of the byte past a block", range(block, block + 9 * kMiB + 1));
  note("cudaMemset past a block", outcome(cudaMemset(block, 0, 9 * kMiB + 2)));
  CUDA_OK(cudaFree(block));
  note("a freed block", kind(block));
}

void attributes(const Arguments& /*arguments*/) {
  CUcontext context = nullptr;
  const char* const device = device_block(10 * kMiB);
  reinterpret_cast<decltype(&cuCtxGetCurrent)>(driver_symbol("cuCtxGetCurrent"))(&context);
  for (const char* block : {device, static_cast<const char*>(pinned_block(10 * kMiB))}) {
    const std::string what = block == device ? "device, " : "pinned, ";
    say(what + "in this context",
        attribute(CU_POINTER_ATTRIBUTE_CONTEXT, block, number(context)) == "0");
    for (const CUpointer_attribute which :
         {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
          CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
          CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, CU_POINTER_ATTRIBUTE_MAPPED,
          CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
          CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE}) {
      say(what + "attribute " + std::to_string(which), attribute(which, block));
    }
  }
}

void identities(const Arguments& /*arguments*/) {
  const auto set =
      reinterpret_cast<decltype(&cuPointerSetAttribute)>(driver_symbol("cuPointerSetAttribute"));
  char* block = device_block(10 * kMiB);
  const std::string id = attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block);
  CUDA_OK(cudaFree(block));
  block = device_block(10 * kMiB);
  say("the next block has a new id", attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block) != id);
  const unsigned on = 1;
  say("setting SYNC_MEMOPS", set(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, number(block)));
  CUDA_OK(cudaFree(block));
  say("the next block's", attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device_block(10 * kMiB)));
  say("pinned blocks differ in id",
      attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, pinned_block(kMiB)) !=
          attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, pinned_block(kMiB)));
}

void show_flags(const std::string& what, char* pointer) {
  unsigned flags = 99;
  void* on_device = nullptr;
  const std::string result = outcome(cudaHostGetFlags(&flags, pointer));
  const std::string mapping = outcome(cudaHostGetDevicePointer(&on_device, pointer, 0));
  say(what, result + ", flags " + std::to_string(flags) + "; device pointer " + mapping + ", " +
                relation(on_device, pointer));
}

void pinned_flags(const Arguments& /*arguments*/) {
  for (unsigned flags = 0; flags < 8; ++flags) {
    char* const block = pinned_block(64 * kKiB, flags);
    show_flags("allocated with " + std::to_string(flags), block);
    show_flags("inside it", block + 1000);
    CUDA_OK(cudaFreeHost(block));
  }
  void* block = nullptr;
  char pageable = 0;
  CUDA_OK(cudaMallocHost(&block, kMiB));
  show_flags("cudaMallocHost", static_cast<char*>(block));
  show_flags("device memory", device_block(kMiB));
  show_flags("pageable memory", &pageable);
  SHOW(cudaHostGetFlags(nullptr, block));
}

// Over several blocks with small ones between them, so that none is aligned by luck.
template <typename Allocate>
std::uint64_t least_alignment(Allocate allocate, std::size_t bytes, std::uint64_t most) {
  std::uint64_t bits = most;
  for (int count = 0; count < 6; ++count) {
    allocate(100);
    bits |= number(allocate(bytes));
  }
  return bits & -bits;
}

void alignment(const Arguments& /*arguments*/) {
  const auto pinned = [](std::size_t bytes) { return pinned_block(bytes); };
  for (const std::size_t bytes :
       {1UL, 1000UL, 2 * kKiB, 4 * kKiB, 5000UL, 64 * kKiB, kMiB + 1, 2 * kMiB, 3 * kMiB + 100}) {
    const std::string size = std::to_string(bytes);
    say_at_least("device " + size, least_alignment(device_block, bytes, 512));
    say_at_least("pinned " + size, least_alignment(pinned, bytes, 4 * kKiB));
  }
}

const Program kQueryPrograms[] = {{"ranges", ranges},
                                  {"attributes", attributes},
                                  {"identities", identities},
                                  {"pinned-flags", pinned_flags},
                                  {"alignment", alignment}};

}  // namespace
}  // namespace warmpool::gpu
