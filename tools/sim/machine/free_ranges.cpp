#include "sim/machine/free_ranges.hpp"

#include <boost/icl/interval_set.hpp>

namespace warmpool::sim {

using FreeRange = boost::icl::right_open_interval<CUdeviceptr>;

struct FreeRanges::Set {
  boost::icl::interval_set<CUdeviceptr, std::less, FreeRange> free;
};

FreeRanges::FreeRanges(CUdeviceptr begin, std::size_t bytes) : set_(std::make_unique<Set>()) {
  give(begin, bytes);
}

FreeRanges::FreeRanges(FreeRanges&&) noexcept = default;
FreeRanges& FreeRanges::operator=(FreeRanges&&) noexcept = default;
FreeRanges::~FreeRanges() = default;

std::optional<CUdeviceptr> FreeRanges::take(std::size_t bytes, std::size_t alignment) {
  for (const FreeRange& range : set_->free) {
    const CUdeviceptr address = round_up(range.lower(), alignment);
    if (address <= range.upper() && bytes <= range.upper() - address) {
      set_->free.subtract(FreeRange(address, address + bytes));
      return address;
    }
  }
  return std::nullopt;
}

bool FreeRanges::take_at(CUdeviceptr address, std::size_t bytes) {
  const FreeRange wanted(address, address + bytes);
  if (boost::icl::is_empty(wanted) || !boost::icl::contains(set_->free, wanted)) return false;
  set_->free.subtract(wanted);
  return true;
}

void FreeRanges::give(CUdeviceptr address, std::size_t bytes) {
  set_->free.add(FreeRange(address, address + bytes));
}

}  // namespace warmpool::sim
