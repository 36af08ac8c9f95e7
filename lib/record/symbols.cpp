#include "record/symbols.hpp"

#include <cxxabi.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "base/text.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;
using Section = ElfW(Shdr);
using Symbol = ElfW(Sym);
using Names = std::map<std::uintptr_t, std::string>;

// This path leads to the running program even after a rebuild has replaced its file.
constexpr const char* kProgram = "/proc/self/exe";
constexpr std::size_t kLongestSymbol = 2048;
constexpr std::size_t kLongestName = 240;
constexpr std::size_t kSymbolsAtOnce = 4096;

// The file is read and not mapped, so that truncating it meanwhile causes no fault.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  // A stripped file still has its exported functions.
  void fill_in(Names& names) const {
    const auto header = read<ElfW(Ehdr)>(0, 1);
    if (header.empty() || !std::equal(ELFMAG, &ELFMAG[SELFMAG], header[0].e_ident)) return;
    const auto sections = read<Section>(header[0].e_shoff, header[0].e_shnum);
    auto table = std::ranges::find(sections, ElfW(Word){SHT_SYMTAB}, &Section::sh_type);
    if (table == sections.end())
      table = std::ranges::find(sections, ElfW(Word){SHT_DYNSYM}, &Section::sh_type);
    if (table == sections.end() || table->sh_link >= sections.size()) return;
    const std::size_t count = table->sh_size / sizeof(Symbol);
    for (std::size_t first = 0; first < count; first += kSymbolsAtOnce) {
      const auto symbols = read<Symbol>(table->sh_offset + first * sizeof(Symbol),
                                        std::min(kSymbolsAtOnce, count - first));
      if (symbols.empty()) return;
      for (const Symbol& symbol : symbols) match(symbol, sections[table->sh_link], names);
    }
  }

 private:
  template <typename T>
  [[nodiscard]] std::vector<T> read(std::uint64_t offset, std::size_t count) const {
    std::vector<T> items(count);
    const ssize_t got =
        pread(descriptor_, items.data(), count * sizeof(T), static_cast<off_t>(offset));
    items.resize(got > 0 ? static_cast<std::size_t>(got) / sizeof(T) : 0);
    return items;
  }

  void match(const Symbol& symbol, const Section& strings, Names& names) const {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) return;
    for (auto name = names.lower_bound(symbol.st_value);
         name != names.end() && name->first - symbol.st_value < symbol.st_size; ++name) {
      if (!name->second.empty()) continue;
      const auto text = read<char>(strings.sh_offset + symbol.st_name, kLongestSymbol);
      name->second.assign(text.begin(), std::ranges::find(text, '\0'));
    }
  }

  int descriptor_;
};

std::string file_name(const std::string& module) {
  std::error_code ignored;
  return (module == kProgram ? fs::read_symlink(module, ignored) : fs::path(module)).filename();
}

std::string demangled(const std::string& symbol) {
  // Only mangled names are demangled, since a C name such as "f" would be read as a type.
  const std::unique_ptr<char, decltype(&std::free)> plain(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  const std::string name = plain ? plain.get() : symbol;
  return name.size() > kLongestName ? name.substr(0, kLongestName) + "..." : name;
}

struct Search {
  std::uintptr_t address;
  const char* module = nullptr;
  std::uintptr_t base = 0;
};

int look_in(dl_phdr_info* object, std::size_t /*size*/, void* user) {
  Search& search = *static_cast<Search*>(user);
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type == PT_LOAD &&
        search.address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz) {
      search.module = *object->dlpi_name != '\0' ? object->dlpi_name : kProgram;
      search.base = object->dlpi_addr;
      return 1;
    }
  }
  return 0;
}

}  // namespace

// The modules have frames on this thread's stack, so they stay loaded and their names stay valid.
std::vector<Frame> locate(std::span<const std::uintptr_t> return_addresses) {
  std::vector<Frame> frames;
  for (const std::uintptr_t address : return_addresses) {
    Search search{address - 1};
    dl_iterate_phdr(look_in, &search);
    frames.push_back({search.module != nullptr ? search.module : "", search.address - search.base});
  }
  return frames;
}

Symbols::Symbols(std::span<const Frame> frames) {
  for (const Frame& frame : frames) names_[frame.module].try_emplace(frame.offset);
  for (auto& [module, names] : names_) ElfFile(module).fill_in(names);
}

std::string Symbols::text_of(const Frame& frame) const {
  const std::string& symbol = names_.at(frame.module).at(frame.offset);
  const std::string place =
      (frame.module.empty() ? "" : file_name(frame.module) + "+") + to_text(Address{frame.offset});
  return symbol.empty() ? place : demangled(symbol) + " (" + place + ")";
}

bool Symbols::is_ours(const Frame& frame) const {
  if (file_name(frame.module).starts_with("libwarmpool")) return true;
  // Finds the outermost namespace or function, past the prefix that mangling adds.
  std::string_view symbol = names_.at(frame.module).at(frame.offset);
  if (symbol.starts_with("_Z"))
    symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNK"), symbol.size()));
  if (symbol.starts_with("8warmpool")) return true;
  symbol.remove_prefix(std::min(symbol.find_first_not_of("0123456789"), symbol.size()));
  return symbol.starts_with("warmpool_");
}

}  // namespace warmpool
