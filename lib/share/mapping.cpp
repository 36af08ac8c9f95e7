#include "share/mapping.hpp"

#include <bit>
#include <cstring>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "order/wait_gate.hpp"

namespace warmpool::share {
namespace {

using driver::api;

// Finds a device by its UUID, since ordinals differ between processes. Returns nothing if the
// device is hidden from this process.
std::optional<int> device_with(const CUuuid& uuid) {
  for (int device = 0; device < driver::load().devices; ++device) {
    CUuuid found{};
    driver::check(api().device_get_uuid(&found, device), "identify a device");
    if (std::memcmp(&found, &uuid, sizeof uuid) == 0) return device;
  }
  return std::nullopt;
}

void require_peers(int device, int owner) {
  if (device == owner) return;
  int reaches = 0;
  driver::check(api().device_can_access_peer(&reaches, device, owner), "ask about peer access");
  if (reaches != 0) return;
  fail(Code::peer_access_unsupported,
       formatted("cannot import the block: it lies on device {0}, which device {1} cannot reach\n"
                 "  make device {0} current before the import",
                 owner, device));
}

}  // namespace

void Mapping::open(const driver::Context& context, const Ticket& ticket, Grant grant) {
  const Layout layout = grant.layout;
  const std::optional<int> owner = device_with(layout.device);
  if (!owner) {
    fail(Code::invalid_device,
         "cannot import the block: this process does not see the device that it lies on\n"
         "  add that device to CUDA_VISIBLE_DEVICES");
  }
  require_peers(context.device, *owner);
  if (layout.pages > 0) {
    map_pages(context.device, ticket, std::move(grant));
  } else if (grant.from_this_process) {
    fail(Code::not_supported,
         "cannot import the block: this process exported it, and CUDA opens a block of the whole "
         "backing only in other processes\n  use the block's own pointer here");
  } else {
    CUdeviceptr begin = 0;
    driver::check(api().ipc_open_handle(&begin, layout.ipc, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
                  "open the exported block");
    begin_ = begin;
  }
  block_ = {Address{begin_} + layout.offset, layout.block_bytes};
}

void Mapping::map_pages(int device, const Ticket& ticket, Grant grant) {
  const Bytes size = grant.layout.allocation_bytes;
  // Aligned to the first page, so that the block keeps its alignment up to the smallest page.
  const Bytes alignment = std::bit_floor(grant.page_bytes);
  CUdeviceptr begin = 0;
  driver::check(api().address_reserve(&begin, size, alignment, 0, 0),
                "reserve addresses for the exported block");
  begin_ = begin;
  reserved_ = size;
  for (std::size_t pages = 0;; grant = ask_exporter(ticket, pages)) {
    for (const Descriptor& page : grant.pages) map_next(page, grant.page_bytes);
    pages += grant.pages.size();
    grant.pages.clear();
    if (pages == grant.layout.pages) break;
  }
  CUmemAccessDesc access{};
  access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  access.location.id = device;
  access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  driver::check(api().mem_set_access(begin_, size, &access, 1),
                "give the device access to the exported block");
}

void Mapping::map_next(const Descriptor& page, Bytes page_bytes) {
  CUmemGenericAllocationHandle handle = 0;
  driver::check(api().mem_import(&handle, reinterpret_cast<void*>(std::intptr_t{page.get()}),
                                 CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR),
                "import a page of the exported block");
  const CUresult result = api().mem_map(begin_ + mapped_, page_bytes, 0, handle, 0);
  // The mapping keeps the page.
  api().mem_release(handle);
  driver::check(result, "map a page of the exported block");
  mapped_ += page_bytes;
}

void Mapping::close(const driver::Context& context) noexcept {
  if (reserved_ > 0) {
    if (mapped_ > 0) api().mem_unmap(begin_, mapped_);
    api().address_free(begin_, reserved_);
  } else if (begin_ != 0 && context.is_alive()) {
    // After a reset the handle is closed already. Closing it may wait for the device, as cuMemFree
    // does.
    const WaitGate::Closed closed(WaitGate::of_device(context.device));
    api().ipc_close_handle(begin_);
  }
  *this = {};
}

}  // namespace warmpool::share
