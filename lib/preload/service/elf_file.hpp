// An executable or a library as it lies on disk. Only the file has the names of its sections.
#pragma once

#include <link.h>

#include <string_view>

namespace warmpool::preload::service {

// A file that cannot be read, or is damaged, has no sections.
class ElfFile {
 public:
  explicit ElfFile(const char* path) noexcept;
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  // Empty if there is no such section.
  [[nodiscard]] std::string_view section(std::string_view name) const noexcept;
  [[nodiscard]] bool imports(std::string_view name) const noexcept;

 private:
  std::string_view bytes_;
};

}  // namespace warmpool::preload::service
