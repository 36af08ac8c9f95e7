#include "python/native/block.hpp"

#include "base/log.hpp"
#include "driver/driver.hpp"
#include "python/native/caller.hpp"
#include "python/native/gil.hpp"
#include "python/native/loans.hpp"
#include "python/native/private_calls.hpp"

namespace warmpool::python {
namespace {

namespace nb = nanobind;

constexpr std::uintptr_t kPerThreadStream = 2;  // The default streams' handles are 0 to 2.

Stream stream_of(std::uintptr_t handle) {
  return reinterpret_cast<CUstream_st*>(handle);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

OwnedBlock::OwnedBlock(std::string_view framework, std::size_t bytes, std::optional<int> device,
                       bool pinned, std::optional<std::uintptr_t> stream, nb::object stream_owner,
                       nb::object current_stream)
    : pinned_(pinned),
      stream_(stream),
      stream_owner_(std::move(stream_owner)),
      current_stream_(std::move(current_stream)) {
  const WithoutGil unlocked;
  pool_ = device ? &default_pool(*device) : &default_pool();
  data_ = allocate_for(framework, [&] {
    if (!stream) return pinned ? pool_->allocate_pinned(bytes) : pool_->allocate(bytes);
    buffer_ = pinned
                  ? detail::RawBuffer(*pool_, bytes, 1, detail::PinnedFlags{}, stream_of(*stream))
                  : detail::RawBuffer(*pool_, bytes, 1, Alignment(1), stream_of(*stream));
    return buffer_.data();
  });
  life_ = stream ? detail::Parts::plain(buffer_).arena : life_of_memory(*pool_, data_, pinned_);
  if (data_ != nullptr && is_stream_external()) external_id_ = id_of(stream_of(*stream).handle());
}

bool OwnedBlock::is_stream_external() const {
  return stream_owner_.is_none() && stream_ > kPerThreadStream;
}

// A new stream gets the handle of a destroyed one at once, while that one's work still runs.
bool OwnedBlock::is_own_stream(std::uintptr_t handle) const {
  if (handle != stream_) return false;
  if (!is_stream_external()) return true;
  // A free in a capture waits for all streams' earlier work anyway.
  const StreamId id = id_of(stream_of(handle).handle());
  return id == external_id_ || id == StreamId::none;
}

OwnedBlock::~OwnedBlock() {
  // At exit the block's stream may be gone, and the process's end frees the memory anyway.
  if (data_ != nullptr && may_call_python() && !process::cuda_is_gone()) {
    const nb::error_scope pending;
    try {
      free();
    } catch (...) {
      log::write_current_exception(LogLevel::info);
    }
  }
  buffer_.release();
}

void OwnedBlock::free() {
  KeptObject current;  // Keeps `here` alive.
  std::optional<std::uintptr_t> here;
  bool are_streams_known = stream_.has_value();
  if (stream_ && !current_stream_.is_none()) {
    try {
      or_sleep([&] {
        current = current_stream_(pool_->device());
        here = current.is(stream_owner_) ? stream_ : nb::cast<std::uintptr_t>(current.attr("ptr"));
      });
    } catch (const nb::python_error&) {
      are_streams_known = false;
    }
  }
  // A buffer notices a reset itself. All that goes by the address must ask first.
  const bool by_address = !are_streams_known || is_stream_external() || any_loans();
  if (by_address && life_of_memory(*pool_, data_, pinned_) != life_) return;

  // The per-thread stream has one handle on all threads, and a capture must hold what it has used.
  const bool is_here = here && is_own_stream(*here);
  if (here && (!is_here || here == kPerThreadStream)) buffer_.record_use(stream_of(*here));
  const bool may_be_gone = is_stream_external() && !is_here;

  std::optional<LoanEnd> loan_end;
  if (by_address) loan_end.emplace(data_);
  if (!stream_ && pinned_) {
    // This free waits for the device. Deferring it would pin more memory, which takes longer.
    const WithoutGil unlocked;
    return pool_->deallocate_pinned(data_);
  }
  if (!are_streams_known) return deallocate_behind_all(*pool_, data_, pinned_);
  if (may_be_gone) return deallocate_on_own_stream(*pool_, data_, pinned_);
  buffer_ = {};
}

}  // namespace warmpool::python
