#include "record/nvtx.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

#include <atomic>

#include "base/process/phase.hpp"

namespace warmpool::nvtx {
namespace {

// Null without a profiler. Its store pairs with the load in Range.
constinit std::atomic<nvtxDomainHandle_t> domain = nullptr;

}  // namespace

void prepare() noexcept {
  // Only the first caller creates the domain: NVTX would make the others spin while it loads the
  // profiler.
  static constinit std::atomic<bool> begun = false;
  if (!begun.exchange(true)) domain.store(nvtxDomainCreateA("warmpool"));
}

Range::Range(const char* name) noexcept {
  nvtxDomainHandle_t ours = domain.load();
  if (ours == nullptr || process::cuda_is_gone()) return;
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(ours, &attributes);
  domain_ = ours;
}

Range::~Range() {
  if (domain_ != nullptr) nvtxDomainRangePop(static_cast<nvtxDomainHandle_t>(domain_));
}

}  // namespace warmpool::nvtx

#else

namespace warmpool::nvtx {

void prepare() noexcept {}
Range::Range(const char* /*name*/) noexcept {}
Range::~Range() = default;

}  // namespace warmpool::nvtx

#endif
