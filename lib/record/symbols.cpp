#include "record/symbols.hpp"

#include <cxxabi.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "base/text.hpp"
#include "record/elf_file.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;

// This path leads to the running program even after a rebuild has replaced its file.
constexpr const char* kProgram = "/proc/self/exe";
constexpr std::size_t kLongestName = 240;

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
  for (const Frame& frame : frames) modules_[frame.module].names.try_emplace(frame.offset);
  for (auto& [path, module] : modules_) {
    const ElfFile file(path);
    file.fill_in(module.names);
    std::error_code gone;
    const fs::path whole_path = fs::canonical(path, gone);
    module.build = gone ? "" : file.debug_build();
    module.shown = module.build.empty() ? file_name(path) : whole_path.string();
  }
}

std::string Symbols::text_of(const Frame& frame) const {
  const Module& module = modules_.at(frame.module);
  const std::string& symbol = module.names.at(frame.offset);
  const std::string place = (frame.module.empty() ? "" : module.shown + "+") +
                            to_text(Address{frame.offset}) +
                            (module.build.empty() ? "" : ", build " + module.build);
  return symbol.empty() ? place : demangled(symbol) + " (" + place + ")";
}

bool Symbols::is_ours(const Frame& frame) const {
  if (file_name(frame.module).starts_with("libwarmpool")) return true;
  // Finds the outermost namespace or function, past the prefix that mangling adds.
  std::string_view symbol = modules_.at(frame.module).names.at(frame.offset);
  if (symbol.starts_with("_Z"))
    symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNK"), symbol.size()));
  if (symbol.starts_with("8warmpool")) return true;
  symbol.remove_prefix(std::min(symbol.find_first_not_of("0123456789"), symbol.size()));
  return symbol.starts_with("warmpool_");
}

}  // namespace warmpool
