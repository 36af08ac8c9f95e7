#include "base/layout.hpp"

#include <link.h>

#include <algorithm>
#include <vector>

namespace warmpool {
namespace {

namespace fs = std::filesystem;

// The path of the library that holds this code. It is empty if the code is linked into the
// executable, for which dladdr gives only argv[0].
fs::path own_library() {
  struct Search {
    ElfW(Addr) address;
    const char* name;
  } search{reinterpret_cast<ElfW(Addr)>(&own_library), ""};
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        for (int i = 0; i < object->dlpi_phnum; ++i) {
          const auto& segment = object->dlpi_phdr[i];
          if (segment.p_type == PT_LOAD &&
              wanted.address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz) {
            wanted.name = object->dlpi_name;
            return 1;
          }
        }
        return 0;
      },
      &search);
  std::error_code error;
  return *search.name != '\0' ? fs::canonical(search.name, error) : fs::path();
}

std::vector<fs::path> library_folders() {
  std::error_code error;
  const fs::path program_folder = fs::read_symlink("/proc/self/exe", error).parent_path();
  std::vector<fs::path> folders;
  // "../lib" is where a build folder has its libraries. It comes before the installed folder, which
  // may be absolute and hold another release.
  for (const fs::path& candidate : {own_library().parent_path(), program_folder / "../lib",
                                    program_folder / WARMPOOL_LIBDIR_FROM_BINDIR}) {
    const fs::path folder = candidate.lexically_normal();
    if (folder.is_absolute() && std::count(folders.begin(), folders.end(), folder) == 0) {
      folders.push_back(folder);
    }
  }
  return folders;
}

}  // namespace

std::optional<fs::path> find_companion(const char* name) {
  std::error_code error;
  for (const fs::path& folder : library_folders()) {
    for (const fs::path& path : {folder / "warmpool" / name, folder / name}) {
      if (fs::exists(path, error)) return path;
    }
  }
  return std::nullopt;
}

std::string describe_search(const char* name) {
  std::string text = name;
  const char* separator = ", under ";
  for (const fs::path& folder : library_folders()) {
    text.append(separator).append(folder.native());
    separator = " or ";
  }
  return text;
}

}  // namespace warmpool
