// What the stacks need from a program's or a library's file.
#pragma once

#include <link.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace warmpool {

// The file is read and not mapped, so that truncating it meanwhile causes no fault. A file that
// cannot be read, or is not ELF, has nothing in it.
class ElfFile {
 public:
  using Names = std::map<std::uintptr_t, std::string>;

  explicit ElfFile(const std::string& path);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  // Gives each offset the mangled name of its function. A stripped file still has those that it
  // exports.
  void fill_in(Names& names) const;

  // Returns a short text that another build of the file does not share, or nothing if the file has
  // no source lines.
  [[nodiscard]] std::string debug_build() const;

 private:
  using Section = ElfW(Shdr);
  using Symbol = ElfW(Sym);

  template <typename T>
  [[nodiscard]] std::vector<T> read(std::uint64_t offset, std::size_t count) const;
  [[nodiscard]] std::string text_at(const Section& strings, std::size_t offset,
                                    std::size_t most) const;
  [[nodiscard]] const Section* section_named(const std::string& name) const;

  int descriptor_;
  std::vector<Section> sections_;
  std::size_t section_names_ = 0;  // An index into `sections_`.
};

}  // namespace warmpool
