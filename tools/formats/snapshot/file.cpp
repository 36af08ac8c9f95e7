#include "formats/snapshot/file.hpp"

#include <array>
#include <fstream>
#include <new>

#include "base/files.hpp"
#include "base/text_decoder.hpp"

namespace warmpool {

Snapshot read_snapshot(const std::filesystem::path& path) {
  constexpr Bytes kLargestFile = 256 * kMiB;
  try {
    return parse_snapshot(read_file(path, kLargestFile), path.native());
  } catch (const std::invalid_argument& error) {
    throw SnapshotError(path.native(), error.what());
  } catch (const std::bad_alloc&) {
    throw SnapshotError(path.native(), "this process has too little memory for it");
  }
}

bool is_snapshot(const std::filesystem::path& path) {
  std::error_code ignored;
  // Looking into a pipe would take its first bytes from whoever reads it next.
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::array<char, 256> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  const std::string text = TextDecoder(std::string_view(start.data(), start.size())).rest();
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string::npos && text[first] == '{';
}

}  // namespace warmpool
