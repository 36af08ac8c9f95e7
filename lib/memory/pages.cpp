#include "memory/pages.hpp"

#include <algorithm>

#include "driver/try_twice.hpp"
#include "memory/peers.hpp"

namespace warmpool {
namespace {

using driver::api;

constexpr Extent kEverywhere{Address::null, ~Bytes{0}};

CUmemAllocationProp properties_of(const driver::Context& context) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = context.device;
  // Export and RDMA are both asked for: they cost nothing until they are used, and cannot be added
  // to a page later.
  if (context.has(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)) {
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  }
  properties.allocFlags.gpuDirectRDMACapable =
      context.has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) ? 1 : 0;
  return properties;
}

// Creates, maps and opens one page at `place`, and gives it back.
CUresult try_page(const CUmemAllocationProp& properties, std::span<const CUmemAccessDesc> access,
                  Extent place) noexcept {
  CUmemGenericAllocationHandle handle = 0;
  CUresult result = api().mem_create(&handle, place.size, &properties, 0);
  if (result != CUDA_SUCCESS) return result;
  result = api().mem_map(number(place.begin), place.size, 0, handle, 0);
  if (result == CUDA_SUCCESS) {
    result = api().mem_set_access(number(place.begin), place.size, access.data(), access.size());
    driver::try_twice([&] { return api().mem_unmap(number(place.begin), place.size); });
  }
  driver::try_twice([&] { return api().mem_release(handle); });
  return result;
}

// Running out of memory is no refusal, because it does not show whether such a page would work.
bool is_refusal(CUresult result) {
  return result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY;
}

}  // namespace

Pages::Trial Pages::choose_flags(Extent vacant) {
  Trial trial;
  if (!is_refusal(try_page(properties_, access_, vacant))) return trial;
  const auto note = [&](const char* what, CUresult result) {
    if (!trial.findings.empty()) trial.findings += "; ";
    trial.findings +=
        std::string("a trial page ") + what + "fails with " + driver::describe(result);
  };
  // Under WSL2, some drivers offer pages for RDMA and then refuse to open them.
  while (true) {
    const CUresult result = try_page(properties_, {access_.data(), 1}, vacant);
    if (!is_refusal(result)) break;
    if (properties_.allocFlags.gpuDirectRDMACapable != 0) {
      properties_.allocFlags.gpuDirectRDMACapable = 0;
      note("for RDMA ", result);
    } else if (properties_.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE) {
      properties_.requestedHandleTypes = CU_MEM_HANDLE_TYPE_NONE;
      note("for export ", result);
    } else {
      trial.findings.clear();  // The flags were not the cause.
      note("", result);
      trial.works = false;
      return trial;
    }
  }
  // Without NVSwitch, a device has at most eight peers at a time.
  if (const CUresult result = try_page(properties_, access_, vacant); is_refusal(result)) {
    note("for the other devices ", result);
    trial.works = access_.size() > 1;
    trial.admits_peers = false;
    access_.resize(1);
  }
  return trial;
}

std::optional<Bytes> Pages::granularity(const driver::Context& context) {
  if (!context.has(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) return std::nullopt;
  const CUmemAllocationProp properties = properties_of(context);
  Bytes size = 0;
  driver::check(api().mem_get_granularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
                "read the device's page size");
  return size;
}

Pages::Pages(const driver::Context& context, Footprint& footprint)
    : footprint_(footprint),
      properties_(properties_of(context)),
      access_{{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}} {
  // See Note [Peers].
  for (const int peer : Peers::of(context.device).in_reach) {
    access_.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, peer}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  }
}

std::optional<Pages::Handle> Pages::create(Bytes size) {
  if (!footprint_.claim(size)) return std::nullopt;
  Handle handle = 0;
  const CUresult result = footprint_.times.call(DriverCall::mem_create, api().mem_create, &handle,
                                                size, &properties_, 0ULL);
  if (result != CUDA_SUCCESS) {
    footprint_.cancel(size);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return std::nullopt;
    driver::throw_failure(result, "create a page");
  }
  footprint_.confirm();
  created_.emplace(handle, Created{size});
  largest_created_ = std::max(largest_created_, size);
  return handle;
}

void Pages::release(std::span<const Handle> handles) noexcept {
  const auto release_one = [&](auto page) {
    failed_releases_ -= page->second.release_failed ? 1U : 0U;
    if (footprint_.times.call(DriverCall::mem_release, api().mem_release, page->first) ==
        CUDA_SUCCESS) {
      footprint_.gave_back(page->second.size);
      return created_.erase(page);
    }
    page->second.release_failed = true;
    ++failed_releases_;
    return std::next(page);
  };
  for (auto page = created_.begin(); failed_releases_ > 0 && page != created_.end();) {
    page = page->second.release_failed ? release_one(page) : std::next(page);
  }
  for (const Handle handle : handles) release_one(created_.find(handle));
}

void Pages::map(std::span<const Page> pages, std::span<const Extent> runs) {
  for (const Page& page : pages) {
    const auto entry = mapped_.emplace(page.extent.begin, page).first;
    const CUresult result =
        footprint_.times.call(DriverCall::mem_map, api().mem_map, number(page.extent.begin),
                              page.extent.size, Bytes{0}, page.handle, 0ULL);
    if (result != CUDA_SUCCESS) mapped_.erase(entry);
    driver::check(result, "map a page");
  }
  for (const Extent run : runs) {
    driver::check(
        footprint_.times.call(DriverCall::mem_set_access, api().mem_set_access, number(run.begin),
                              run.size, access_.data(), access_.size()),
        "give the device access to its pages");
  }
}

std::vector<Pages::Page> Pages::under(Extent where) const {
  std::vector<Page> pages;
  auto entry = mapped_.upper_bound(where.begin);
  if (entry != mapped_.begin()) --entry;
  for (; entry != mapped_.end() && entry->first < where.end(); ++entry) {
    if (entry->second.extent.overlap(where)) pages.push_back(entry->second);
  }
  return pages;
}

Extent Pages::run_from(Mapped::iterator& page, Address end) {
  Extent run{page->first, 0};
  for (; page != mapped_.end() && page->first == run.end() && run.end() < end; ++page)
    run.size += page->second.extent.size;
  return run;
}

void Pages::grant(int device) {
  CUmemAccessDesc access = access_.front();
  access.location.id = device;
  for (auto page = mapped_.begin(); page != mapped_.end();) {
    const Extent run = run_from(page, kEverywhere.end());
    driver::check(footprint_.times.call(DriverCall::mem_set_access, api().mem_set_access,
                                        number(run.begin), run.size, &access, std::size_t{1}),
                  "enable peer access");
  }
  const auto same = [&](const CUmemAccessDesc& other) { return other.location.id == device; };
  if (std::none_of(access_.begin(), access_.end(), same)) access_.push_back(access);
}

bool Pages::unmap(Extent where) noexcept {
  auto first = mapped_.lower_bound(where.begin);
  while (first != mapped_.end() && first->first < where.end()) {
    auto last = first;
    const Extent run = run_from(last, where.end());
    if (footprint_.times.call(DriverCall::mem_unmap, api().mem_unmap, number(run.begin),
                              run.size) != CUDA_SUCCESS)
      return false;
    first = mapped_.erase(first, last);
  }
  return true;
}

bool Pages::close() noexcept {
  unmap(kEverywhere);
  for (auto& [handle, page] : created_) page.release_failed = true;
  failed_releases_ = created_.size();
  release({});
  return mapped_.empty() && created_.empty();
}

}  // namespace warmpool
