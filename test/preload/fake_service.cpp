#include "preload/fake_service.hpp"

namespace warmpool::preload {

FakeService& fake() {
  static FakeService instance;
  return instance;
}

namespace service {

Answer allocate_device(CUdeviceptr* address, std::size_t /*bytes*/) noexcept {
  if (!fake().block) return std::nullopt;
  *address = fake().block->begin;
  return CUDA_SUCCESS;
}

Answer allocate_pitched(CUdeviceptr* address, std::size_t* pitch, std::size_t width_bytes,
                        std::size_t height, unsigned /*element_bytes*/) noexcept {
  *pitch = width_bytes;
  return allocate_device(address, width_bytes * height);
}

Answer allocate_managed(CUdeviceptr* address, std::size_t bytes) noexcept {
  return allocate_device(address, bytes);
}

Answer allocate_pinned(void** pointer, std::size_t /*bytes*/, unsigned flags) noexcept {
  if (!fake().block) return std::nullopt;
  fake().block->kind = MemoryKind::pinned;
  fake().block->pinned_flags = flags;
  *pointer = reinterpret_cast<void*>(fake().block->begin);
  return CUDA_SUCCESS;
}

void note_failure(MemoryKind /*kind*/, std::size_t /*bytes*/,
                  std::optional<int> /*device*/) noexcept {}
void note_unpooled() noexcept {}

Answer free_device(CUdeviceptr address) noexcept {
  if (!block_around(address)) return std::nullopt;
  ++fake().frees;
  return CUDA_SUCCESS;
}

Answer free_pinned(void* pointer) noexcept {
  return free_device(reinterpret_cast<CUdeviceptr>(pointer));
}

Answer free_device_async(CUdeviceptr address, CUstream stream) noexcept {
  fake().free_stream = stream;
  return free_device(address);
}

std::optional<Block> block_around(CUdeviceptr address) noexcept {
  const std::optional<Block>& block = fake().block;
  return block && address - block->begin < block->bytes ? block : std::nullopt;
}

std::size_t free_bytes(std::size_t in_driver, std::size_t /*total*/) noexcept {
  return in_driver + fake().cached_bytes;
}
bool make_room() noexcept { return fake().make_room(); }
Answer before_export(CUdeviceptr /*address*/) noexcept { return fake().export_answer; }

void never_reuse(CUdeviceptr address) noexcept { fake().never_reused = address; }
Answer before_registration(void* /*pointer*/) noexcept { return std::nullopt; }
CUresult after_peer_access(CUcontext /*owner*/) noexcept { return CUDA_SUCCESS; }

void prepare() noexcept {}
void start_early() noexcept {}
void after_primary_retain() noexcept {}

void after_context_create(CUcontext /*context*/) noexcept {
  fake().context_events.emplace_back("created");
}

void around_context_end(const ContextEnd& end, const std::function<bool()>& call) noexcept {
  fake().context_events.emplace_back(std::string(end.context != nullptr ? "other" : "primary") +
                                     (call() ? " ended" : " lives"));
}

void while_contexts_last(const std::function<void()>& call) noexcept { call(); }

Answer copy(const Copy& request) noexcept {
  fake().copies.push_back(request);
  return std::nullopt;
}

PoolFigures figures() noexcept { return {}; }

}  // namespace service
}  // namespace warmpool::preload
