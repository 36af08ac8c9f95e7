#include "base/failure.hpp"

#include "warmpool/error.hpp"

namespace warmpool {

Error::Error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}

// NOLINTNEXTLINE(bugprone-throw-keyword-missing)
OutOfMemory::OutOfMemory(const std::string& message) : message_(message) {}

const char* OutOfMemory::what() const noexcept { return message_.what(); }

void fail(Code code, const std::string& message) {
  if (code == Code::out_of_memory) throw OutOfMemory("warmpool: " + message);
  throw Error(static_cast<int>(code), "warmpool: " + message);
}

}  // namespace warmpool
