#include "api/owner/note.hpp"

#include <cstring>
#include <span>

namespace warmpool::owner {
namespace {

using Segment = ElfW(Phdr);

constexpr std::size_t kHeadingBytes = 24;

// Both distances are measured from the place where the linker put this struct.
struct Distances {
  std::uintptr_t to_symbol;
  std::uintptr_t to_elf_header;
};

// The note is searched for and the segment is not parsed, because some linkers put notes that are
// padded differently into one segment.
const char* find_distances(const dl_phdr_info& object, const Segment& segment, Note type) {
  const struct {
    ElfW(Nhdr) sizes_and_type;
    char name[12];
  } heading{{sizeof WARMPOOL_NOTE_NAME, sizeof(Distances), static_cast<std::uint32_t>(type)},
            WARMPOOL_NOTE_NAME};
  static_assert(sizeof heading == kHeadingBytes);
  const auto* notes = reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr);
  for (std::size_t at = 0; at + kHeadingBytes + sizeof(Distances) <= segment.p_filesz; at += 4) {
    if (std::memcmp(notes + at, &heading, kHeadingBytes) == 0) return notes + at + kHeadingBytes;
  }
  return nullptr;
}

}  // namespace

void* follow_note(const dl_phdr_info& object, Note type) noexcept {
  const char* found = nullptr;
  std::uintptr_t elf_header = 0;
  for (const Segment& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type == PT_NOTE && found == nullptr)
      found = find_distances(object, segment, type);
    if (segment.p_type == PT_LOAD && segment.p_offset == 0) {
      elf_header = object.dlpi_addr + segment.p_vaddr;
    }
  }
  if (found == nullptr || elf_header == 0) return nullptr;
  Distances distances{};
  std::memcpy(&distances, found, sizeof distances);
  // patchelf, which wheels go through, moves notes, so a note's original place is worked out from
  // the ELF header. In a program with fixed addresses patchelf moves that header too, and the
  // symbol cannot be found.
  const std::uintptr_t first_place = elf_header - distances.to_elf_header;
  if (object.dlpi_addr == 0 && first_place != reinterpret_cast<std::uintptr_t>(found))
    return nullptr;
  return reinterpret_cast<void*>(first_place + distances.to_symbol);
}

}  // namespace warmpool::owner
