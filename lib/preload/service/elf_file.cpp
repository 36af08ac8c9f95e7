#include "preload/service/elf_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace warmpool::preload::service {
namespace {

std::string_view bytes_from(std::string_view bytes, std::size_t offset) {
  return bytes.substr(std::min(offset, bytes.size()));
}

// All zeros if the table is too short.
template <typename Record>
Record record_in(std::string_view table, std::size_t index) {
  Record record{};
  if (index < table.size() / sizeof record)
    std::memcpy(&record, table.data() + index * sizeof record, sizeof record);
  return record;
}

std::string_view name_in(std::string_view names, std::size_t offset) {
  const std::string_view rest = bytes_from(names, offset);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace

ElfFile::ElfFile(const char* path) noexcept {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  if (struct stat status{}; fstat(descriptor, &status) == 0) {
    const auto size = static_cast<std::size_t>(status.st_size);
    const void* const mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapped != MAP_FAILED) bytes_ = {static_cast<const char*>(mapped), size};
  }
  close(descriptor);
}

ElfFile::~ElfFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

std::string_view ElfFile::section(std::string_view name) const noexcept {
  const auto file = record_in<ElfW(Ehdr)>(bytes_, 0);
  const std::string_view table = bytes_from(bytes_, file.e_shoff);
  const auto contents = [&](const ElfW(Shdr) & header) {
    return bytes_from(bytes_, header.sh_offset).substr(0, header.sh_size);
  };
  const std::string_view names = contents(record_in<ElfW(Shdr)>(table, file.e_shstrndx));
  for (std::size_t index = 0; index < file.e_shnum; ++index) {
    const auto header = record_in<ElfW(Shdr)>(table, index);
    if (name_in(names, header.sh_name) == name) return contents(header);
  }
  return {};
}

bool ElfFile::imports(std::string_view name) const noexcept {
  const std::string_view symbols = section(".dynsym");
  const std::string_view names = section(".dynstr");
  for (std::size_t index = 0; index < symbols.size() / sizeof(ElfW(Sym)); ++index) {
    const auto symbol = record_in<ElfW(Sym)>(symbols, index);
    if (symbol.st_shndx == SHN_UNDEF && name_in(names, symbol.st_name) == name) return true;
  }
  return false;
}

}  // namespace warmpool::preload::service
