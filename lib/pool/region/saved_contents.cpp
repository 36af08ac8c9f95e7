#include "pool/region/saved_contents.hpp"

#include <algorithm>
#include <cassert>

#include "base/log.hpp"
#include "driver/try_twice.hpp"
#include "memory/extents.hpp"
#include "pool/kind_pool.hpp"

namespace warmpool {
namespace {

// Parcels of one size serve any later pause. The first pause copies into each while it pins the
// next.
constexpr Bytes kParcel = 256 * kMiB;

// A stream that neither waits for the program's work nor meets its captures.
class ContentsStream {
 public:
  explicit ContentsStream(const driver::Context& context) : scope_(context.handle) {
    driver::check(driver::api().stream_create(&handle_, CU_STREAM_NON_BLOCKING), "create a stream");
  }
  ContentsStream(const ContentsStream&) = delete;
  ContentsStream& operator=(const ContentsStream&) = delete;
  // After a failure too, the caller goes on to free one end of the copies.
  ~ContentsStream() {
    driver::try_twice([&] { return driver::api().stream_synchronize(handle_); });
    driver::try_twice([&] { return driver::api().stream_destroy(handle_); });
  }

  void to_host(std::byte* to, Extent from) const {
    driver::check(driver::api().memcpy_to_host_async(to, number(from.begin), from.size, handle_),
                  "save a region's contents");
  }
  void to_device(Extent to, const std::byte* from) const {
    driver::check(driver::api().memcpy_to_device_async(number(to.begin), from, to.size, handle_),
                  "restore a region's contents");
  }
  void finish() const {
    driver::check(driver::api().stream_synchronize(handle_), "copy a region's contents");
  }

 private:
  const driver::Scope scope_;
  CUstream handle_ = nullptr;
};

}  // namespace

std::vector<SavedContents::Parcel> SavedContents::pack(const std::vector<Extent>& extents) {
  std::vector<Parcel> parcels;
  for (Extent rest : extents) {
    while (rest) {
      if (parcels.empty() || parcels.back().size == kParcel) parcels.emplace_back();
      Parcel& parcel = parcels.back();
      const Bytes size = std::min(rest.size, kParcel - parcel.size);
      parcel.pieces.push_back({rest.begin, size});
      parcel.size += size;
      rest = {rest.begin + size, rest.size - size};
    }
  }
  return parcels;
}

void SavedContents::save(const driver::Context& context, const std::vector<Extent>& extents) {
  assert(empty());
  parcels_ = pack(extents);
  if (empty()) return;
  pinned_arena_ = pinned_.arenas().open().serial();
  const ContentsStream stream(context);
  for (Parcel& parcel : parcels_) {
    std::byte* to = parcel.block = static_cast<std::byte*>(pinned_.allocate(parcel.size));
    for (const Extent piece : parcel.pieces) {
      stream.to_host(to, piece);
      to += piece.size;
    }
  }
  stream.finish();
}

void SavedContents::restore(const driver::Context& context,
                            const std::vector<Extent>& wanted) const {
  if (empty()) return;
  const ContentsStream stream(context);
  for (const Parcel& parcel : parcels_) {
    const std::byte* from = parcel.block;
    for (const Extent piece : parcel.pieces) {
      for (const Extent part : parts_in(piece, wanted))
        stream.to_device(part, from + (part.begin - piece.begin));
      from += piece.size;
    }
  }
  stream.finish();
}

void SavedContents::keep_only(const std::vector<Extent>& wanted) noexcept {
  std::erase_if(parcels_, [&](const Parcel& parcel) {
    try {
      const auto is_wanted = [&](Extent piece) { return !parts_in(piece, wanted).empty(); };
      if (std::ranges::any_of(parcel.pieces, is_wanted)) return false;
      // A reset has freed the block, and another may have its address.
      if (!pinned_.was_reset_since(pinned_arena_)) pinned_.deallocate_unused(parcel.block);
      return true;
    } catch (...) {
      log::write_current_exception(LogLevel::warn);
      return wanted.empty();
    }
  });
}

}  // namespace warmpool
