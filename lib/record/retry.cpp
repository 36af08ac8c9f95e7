#include "record/retry.hpp"

#include <atomic>

namespace warmpool::retry {
namespace {

constinit std::atomic<Source> retry_source = nullptr;  // It guards no data.
constinit thread_local int expectations = 0;

}  // namespace

Expected::Expected() noexcept { ++expectations; }
Expected::~Expected() { --expectations; }

void set_source(Source source) noexcept { retry_source = source; }

bool is_expected() noexcept {
  const Source source = retry_source;
  return expectations != 0 || (source != nullptr && source());
}

}  // namespace warmpool::retry
