#include "record/elf_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kLongestSymbol = 2048;
constexpr std::size_t kSymbolsAtOnce = 4096;

}  // namespace

template <typename T>
std::vector<T> ElfFile::read(std::uint64_t offset, std::size_t count) const {
  std::vector<T> items(count);
  const ssize_t got =
      pread(descriptor_, items.data(), count * sizeof(T), static_cast<off_t>(offset));
  items.resize(got > 0 ? static_cast<std::size_t>(got) / sizeof(T) : 0);
  return items;
}

ElfFile::ElfFile(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
  const auto header = read<ElfW(Ehdr)>(0, 1);
  if (header.empty() || !std::equal(ELFMAG, &ELFMAG[SELFMAG], header[0].e_ident)) return;
  sections_ = read<Section>(header[0].e_shoff, header[0].e_shnum);
  section_names_ = header[0].e_shstrndx;
}

ElfFile::~ElfFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string ElfFile::text_at(const Section& strings, std::size_t offset, std::size_t most) const {
  const auto text = read<char>(strings.sh_offset + offset, most);
  return {text.begin(), std::ranges::find(text, '\0')};
}

void ElfFile::fill_in(Names& names) const {
  auto table = std::ranges::find(sections_, ElfW(Word){SHT_SYMTAB}, &Section::sh_type);
  if (table == sections_.end()) {
    table = std::ranges::find(sections_, ElfW(Word){SHT_DYNSYM}, &Section::sh_type);
  }
  if (table == sections_.end() || table->sh_link >= sections_.size()) return;
  const std::size_t count = table->sh_size / sizeof(Symbol);
  for (std::size_t first = 0; first < count; first += kSymbolsAtOnce) {
    const auto symbols = read<Symbol>(table->sh_offset + first * sizeof(Symbol),
                                      std::min(kSymbolsAtOnce, count - first));
    if (symbols.empty()) return;
    for (const Symbol& symbol : symbols) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      for (auto name = names.lower_bound(symbol.st_value);
           name != names.end() && name->first - symbol.st_value < symbol.st_size; ++name) {
        if (!name->second.empty()) continue;
        name->second = text_at(sections_[table->sh_link], symbol.st_name, kLongestSymbol);
      }
    }
  }
}

const ElfFile::Section* ElfFile::section_named(const std::string& name) const {
  if (section_names_ >= sections_.size()) return nullptr;
  const auto found = std::ranges::find_if(sections_, [&](const Section& section) {
    return text_at(sections_[section_names_], section.sh_name, name.size() + 1) == name;
  });
  return found != sections_.end() ? &*found : nullptr;
}

std::string ElfFile::debug_build() const {
  const Section* const lines = section_named(".debug_line");
  if (lines == nullptr) return "";
  // The ID follows the note's header and its name, "GNU". Not every linker writes one.
  const Section* const note = section_named(".note.gnu.build-id");
  if (note == nullptr) return formatted("{:x}", lines->sh_offset ^ lines->sh_size << 32);
  std::string build;
  for (const auto byte : read<unsigned char>(note->sh_offset + sizeof(ElfW(Nhdr)) + 4, 4)) {
    build += formatted("{:02x}", byte);
  }
  return build;
}

}  // namespace warmpool
