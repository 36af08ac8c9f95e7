#include "preload/routes/loaded_object.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace warmpool::preload {

LoadedObject::LoadedObject(const dl_phdr_info& info) noexcept
    : path_(info.dlpi_name), base_(info.dlpi_addr), headers_(info.dlpi_phdr, info.dlpi_phnum) {
  const ElfW(Dyn)* entry = nullptr;
  for (const ElfW(Phdr) & header : headers_) {
    if (header.p_type == PT_DYNAMIC) entry = reinterpret_cast<ElfW(Dyn)*>(base_ + header.p_vaddr);
  }
  const Relocation* relocations = nullptr;
  std::size_t relocation_bytes = 0;
  for (; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    // The loader has added the base already, unless the section is read-only, as the vDSO's is.
    const ElfW(Addr) value = entry->d_un.d_ptr;
    void* const table = reinterpret_cast<void*>(value < base_ ? base_ + value : value);
    if (entry->d_tag == DT_SYMTAB) symbols_ = static_cast<Symbol*>(table);
    if (entry->d_tag == DT_STRTAB) names_ = static_cast<const char*>(table);
    if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = static_cast<const std::uint32_t*>(table);
    if (entry->d_tag == DT_HASH) plain_hash_ = static_cast<const std::uint32_t*>(table);
    if (entry->d_tag == DT_RELA) relocations = static_cast<const Relocation*>(table);
    if (entry->d_tag == DT_RELASZ) relocation_bytes = value;
  }
  if (relocations != nullptr) relocations_ = {relocations, relocation_bytes / sizeof(Relocation)};
}

const ElfW(Phdr) * LoadedObject::header_around(const void* address) const noexcept {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base_;
  for (const ElfW(Phdr) & header : headers_) {
    if (header.p_type == PT_LOAD && offset - header.p_vaddr < header.p_memsz) return &header;
  }
  return nullptr;
}

std::span<const char> LoadedObject::segment_around(const void* address) const noexcept {
  const ElfW(Phdr)* header = header_around(address);
  if (header == nullptr) return {};
  return {reinterpret_cast<const char*>(base_ + header->p_vaddr), header->p_memsz};
}

LoadedObject::Symbol* LoadedObject::definition(std::string_view name) const noexcept {
  if (gnu_hash_ != nullptr) return by_gnu_hash(name);
  return plain_hash_ != nullptr ? by_plain_hash(name) : nullptr;
}

// In both kinds of hash table, the second word is a symbol index past the last undefined symbol.
bool LoadedObject::imports(std::string_view name) const noexcept {
  const std::uint32_t* table = gnu_hash_ != nullptr ? gnu_hash_ : plain_hash_;
  if (table == nullptr) return false;
  return std::any_of(symbols_, symbols_ + table[1], [&](const Symbol& symbol) {
    return symbol.st_shndx == SHN_UNDEF && name == name_of(symbol);
  });
}

LoadedObject::Symbol* LoadedObject::if_defined(std::uint32_t index,
                                               std::string_view name) const noexcept {
  Symbol& symbol = symbols_[index];
  return symbol.st_shndx != SHN_UNDEF && name == name_of(symbol) ? &symbol : nullptr;
}

// The table has four counts, a Bloom filter, the buckets, and then each symbol's hash, whose low
// bit marks the end of a bucket.
LoadedObject::Symbol* LoadedObject::by_gnu_hash(std::string_view name) const noexcept {
  std::uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
  const std::uint32_t bucket_count = gnu_hash_[0];
  const std::uint32_t first_symbol = gnu_hash_[1];
  if (bucket_count == 0) return nullptr;
  const std::uint32_t* buckets = gnu_hash_ + 4 + std::size_t{2} * gnu_hash_[2];
  for (std::uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
    const std::uint32_t stored = buckets[bucket_count + index - first_symbol];
    if (Symbol* symbol = (stored | 1) == (hash | 1) ? if_defined(index, name) : nullptr) {
      return symbol;
    }
    if ((stored & 1) != 0) break;
  }
  return nullptr;
}

// The table has two counts, the buckets, and then each symbol's successor in its bucket.
LoadedObject::Symbol* LoadedObject::by_plain_hash(std::string_view name) const noexcept {
  std::uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<unsigned char>(letter);
    hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
  }
  const std::uint32_t bucket_count = plain_hash_[0];
  if (bucket_count == 0) return nullptr;
  const std::uint32_t* buckets = plain_hash_ + 2;
  for (std::uint32_t index = buckets[hash % bucket_count]; index != 0;
       index = buckets[bucket_count + index]) {
    if (Symbol* symbol = if_defined(index, name)) return symbol;
  }
  return nullptr;
}

// Afterwards the page gets its segment's protection. So a RELRO page, which the loader makes
// read-only after relocating, stays writable: another thread's dlopen may not have finished with
// it.
bool LoadedObject::overwrite(ElfW(Addr) & word, ElfW(Addr) value) const noexcept {
  const ElfW(Word) flags = header_around(&word)->p_flags;
  const int protection =
      PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) | ((flags & PF_X) != 0 ? PROT_EXEC : 0);
  const auto page_bytes = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  void* const page = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(&word) & -page_bytes);
  if (mprotect(page, page_bytes, protection | PROT_WRITE) != 0) return false;
  std::atomic_ref(word).store(value);
  mprotect(page, page_bytes, protection);
  return true;
}

}  // namespace warmpool::preload
