// A library that the tests load under the names of transports.
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int ncclGetVersion(int* version) {
  *version = std::getenv("STAND_IN_IS_OLD") != nullptr ? 22707 : 22809;
  return 0;
}
