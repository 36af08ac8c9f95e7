// The executable and the libraries of the process, read from their own tables. Unlike dlsym, this
// does not wait for another thread's dlopen, whose constructors may be waiting for this thread.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace warmpool::preload {

class LoadedObject {
 public:
  using Symbol = ElfW(Sym);
  using Relocation = ElfW(Rela);

  explicit LoadedObject(const dl_phdr_info& info) noexcept;

  // Empty for the executable.
  [[nodiscard]] const char* path() const noexcept { return path_; }
  [[nodiscard]] std::uintptr_t base() const noexcept { return base_; }

  // Empty if the address is not in this object.
  [[nodiscard]] std::span<const char> segment_around(const void* address) const noexcept;
  [[nodiscard]] bool contains(const void* address) const noexcept {
    return !segment_around(address).empty();
  }

  // The symbol that this object exports under `name`, or null.
  [[nodiscard]] Symbol* definition(std::string_view name) const noexcept;

  [[nodiscard]] bool imports(std::string_view name) const noexcept;

  // The relocations of data and of addresses, without those of lazily bound calls.
  [[nodiscard]] std::span<const Relocation> relocations() const noexcept { return relocations_; }
  [[nodiscard]] const Symbol& symbol_of(const Relocation& relocation) const noexcept {
    return symbols_[ELF64_R_SYM(relocation.r_info)];
  }
  [[nodiscard]] const char* name_of(const Symbol& symbol) const noexcept {
    return names_ + symbol.st_name;
  }

  // Changes a word of this object's tables, even a read-only one. False if the system forbids that.
  bool overwrite(ElfW(Addr) & word, ElfW(Addr) value) const noexcept;

 private:
  [[nodiscard]] const ElfW(Phdr) * header_around(const void* address) const noexcept;
  [[nodiscard]] Symbol* if_defined(std::uint32_t index, std::string_view name) const noexcept;
  [[nodiscard]] Symbol* by_gnu_hash(std::string_view name) const noexcept;
  [[nodiscard]] Symbol* by_plain_hash(std::string_view name) const noexcept;

  const char* path_;
  std::uintptr_t base_;
  std::span<const ElfW(Phdr)> headers_;
  Symbol* symbols_ = nullptr;
  const char* names_ = nullptr;
  const std::uint32_t* gnu_hash_ = nullptr;
  const std::uint32_t* plain_hash_ = nullptr;
  std::span<const Relocation> relocations_;
};

inline bool is_variable(const LoadedObject::Symbol& symbol) noexcept {
  return ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT;
}

// Whether the file name in `path` begins with `prefix`.
inline bool is_named(std::string_view path, std::string_view prefix) noexcept {
  return path.substr(path.rfind('/') + 1).starts_with(prefix);
}

// Visits the loaded objects in the order of loading. Meanwhile none is unloaded, and no other
// thread visits any. `visit` may nest a visit, but must not call dlopen, dlsym or dladdr.
template <typename Visit>
void for_each_loaded_object(Visit visit) noexcept {
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
        (*static_cast<Visit*>(data))(LoadedObject(*info));
        return 0;
      },
      &visit);
}

}  // namespace warmpool::preload
