// What the bytes of an ExportedBlock say: whom to ask, and for what.
#pragma once

#include <array>
#include <cstdint>

#include "warmpool/sharing.hpp"

namespace warmpool::share {

using Token = std::array<unsigned char, 16>;

// Throws Error.
Token random_token();

struct Ticket {
  Token socket{};             // Names the exporter's socket, which anyone can list.
  Token block{};              // The secret that grants access to the block.
  std::uint32_t process = 0;  // For messages only: the id may be from another PID namespace.
};

ExportedBlock encode(const Ticket& ticket);

// Throws Error if the bytes are damaged or of another format.
Ticket decode(const ExportedBlock& exported);

}  // namespace warmpool::share
