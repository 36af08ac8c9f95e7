#include "exporter.hpp"

#include <filesystem>

namespace warmpool::share {

using driver::api;
using driver::check;

void fill(Address begin, Bytes size, std::uint32_t word) {
  check(api().memset_d32_async(number(begin), word, size / sizeof word, nullptr), "fill");
  check(api().stream_synchronize(nullptr), "wait");
}

std::uint32_t word_at(Address address) {
  std::uint32_t word = 0;
  check(api().memcpy_to_host_async(&word, number(address), sizeof word, nullptr), "read");
  check(api().stream_synchronize(nullptr), "wait");
  return word;
}

std::size_t open_descriptors() {
  const std::filesystem::directory_iterator entries("/proc/self/fd");
  return static_cast<std::size_t>(std::distance(begin(entries), end(entries)));
}

Exporter::Exporter(bool mapped, Bytes offset, Bytes size) {
  const driver::Scope scope(context.handle);
  if (mapped) {
    const Bytes pages = round_up(offset + size, kPage);
    memory.allocation = {map_pages(pages), pages};
  } else {
    CUdeviceptr begin = 0;
    check(api().mem_alloc(&begin, offset + size), "allocate");
    memory.allocation = {Address{begin}, offset + size};
  }
  memory.block = {memory.allocation.begin + offset, size};
}

Exporter::~Exporter() {
  if (process::cuda_is_gone()) return;
  exports.close();
  {
    const driver::Scope scope(context.handle);
    const CUdeviceptr begin = number(memory.allocation.begin);
    if (memory.pages.empty()) {
      api().mem_free(begin);
    } else {
      api().mem_unmap(begin, memory.allocation.size);
      api().address_free(begin, memory.allocation.size);
      for (const SharedMemory::Page& page : memory.pages) api().mem_release(page.handle);
    }
  }
  context.release();
}

Address Exporter::map_pages(Bytes size) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  if (context.has(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)) {
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  }
  CUdeviceptr begin = 0;
  check(api().address_reserve(&begin, size, 0, 0, 0), "reserve");
  for (Bytes done = 0; done < size; done += kPage) {
    memory.pages.push_back({0, kPage});
    check(api().mem_create(&memory.pages.back().handle, kPage, &properties, 0), "create");
    check(api().mem_map(begin + done, kPage, 0, memory.pages.back().handle, 0), "map");
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(api().mem_set_access(begin, size, &access, 1), "set access");
  return Address{begin};
}

}  // namespace warmpool::share
