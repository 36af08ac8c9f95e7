// From return addresses to text.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace warmpool {

struct Frame {
  std::string module;         // A path; empty for code in no file.
  std::uintptr_t offset = 0;  // Inside the call instruction, as addr2line takes it.
};

// Finds each address's module. It reads no file, and unlike dladdr it does not wait for another
// library's constructor.
std::vector<Frame> locate(std::span<const std::uintptr_t> return_addresses);

// Names the functions that the given frames lie in, exported or not. It reads each module's symbols
// once, and keeps only the names that it needs.
class Symbols {
 public:
  explicit Symbols(std::span<const Frame> frames);

  // "load(int) (app+0x1a2b)", or without a symbol "app+0x1a2b". A module with debug information is
  // given by its path and build, so that the tools can find the line. Reading debug information
  // here could take gigabytes of the program's memory.
  [[nodiscard]] std::string text_of(const Frame& frame) const;

  // Whether the frame is in some copy of this library.
  [[nodiscard]] bool is_ours(const Frame& frame) const;

 private:
  struct Module {
    std::map<std::uintptr_t, std::string> names;  // Mangled, by offset.
    std::string shown;
    std::string build;
  };

  std::map<std::string, Module> modules_;
};

}  // namespace warmpool
