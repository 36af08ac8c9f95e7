// A second process that exports one block and does as it is told.
#pragma once

#include <cstdint>
#include <optional>

#include "base/units.hpp"
#include "process/child_process.hpp"
#include "share/descriptor.hpp"
#include "warmpool/settings.hpp"
#include "warmpool/sharing.hpp"

namespace warmpool::share {

// As the `driver` setting.
const char* driver_under_test();

struct Command {
  enum class Verb : std::uint64_t { make, allocate, fill, read, free, count_descriptors, exit };
  Verb verb{};
  Bytes offset = 0;
  Bytes size = 0;
  std::uint64_t value = 0;
};

struct Outcome {
  ExportedBlock exported{};
  std::uint64_t value = 0;
};

class Peer {
 public:
  // It may have no more than kPeerDescriptors files open.
  Peer();
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  // The block lies `offset` bytes into its memory. Later offsets count from the block.
  ExportedBlock export_block(Backing backing, Bytes offset, Bytes size);
  // From a pool, after a neighbour of the same size.
  ExportedBlock export_from_pool(Backing backing, Bytes size);
  void fill(Bytes offset, Bytes size, std::uint32_t word);
  std::uint64_t word_at(Bytes offset);
  void free_block();
  std::uint64_t open_descriptors();

  // Ends it with the block still exported, and expects a clean exit.
  void exit();
  void kill();

 private:
  Outcome run(const Command& command);

  Descriptor channel_;
  std::optional<ChildProcess> process_;  // Started once the channel exists.
};

inline constexpr unsigned kPeerDescriptors = 200;

}  // namespace warmpool::share
