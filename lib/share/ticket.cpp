#include "share/ticket.hpp"

#include <sys/random.h>

#include <bit>
#include <cerrno>
#include <span>
#include <system_error>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace warmpool::share {
namespace {

constexpr std::array<char, 8> kMagic{'w', 'a', 'r', 'm', 'p', 'o', 'o', 'l'};

// The version also covers the messages of protocol.hpp, which are all that differs between
// versions.
constexpr std::uint32_t kVersion = 2;

// The magic, the version and the checksum keep their places in every version, so that a newer
// format can be told from damage.
struct Format {
  std::array<char, 8> magic;
  std::uint32_t version;
  Ticket ticket;
  std::array<unsigned char, 136> unused;
  std::uint64_t checksum;
};
static_assert(std::has_unique_object_representations_v<Format>);
static_assert(std::endian::native == std::endian::little);

// FNV-1a.
std::uint64_t checksum_of(const ExportedBlock& exported) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : std::span(exported.bytes).first(offsetof(Format, checksum))) {
    hash = (hash ^ byte) * 0x100000001b3;
  }
  return hash;
}

}  // namespace

Token random_token() {
  Token token;
  while (getrandom(token.data(), token.size(), 0) < 0) {
    if (errno == EINTR) continue;
    const std::string reason = std::generic_category().message(errno);
    fail(Code::operating_system, "cannot export the block: getrandom failed: " + reason);
  }
  return token;
}

ExportedBlock encode(const Ticket& ticket) {
  Format format{kMagic, kVersion, ticket, {}, 0};
  format.checksum = checksum_of(std::bit_cast<ExportedBlock>(format));
  return std::bit_cast<ExportedBlock>(format);
}

Ticket decode(const ExportedBlock& exported) {
  const auto format = std::bit_cast<Format>(exported);
  if (format.magic != kMagic || format.checksum != checksum_of(exported)) {
    fail(Code::invalid_value,
         "cannot import the block: its bytes are damaged, or do not come from export_block\n"
         "  send all 192 bytes, as binary data");
  }
  if (format.version == 0 || format.version > kVersion) {
    fail(Code::not_supported,
         formatted("cannot import the block: it was exported in format {}, and this library reads "
                   "up to {}\n  use the same version of warmpool in both processes",
                   format.version, kVersion));
  }
  return format.ticket;
}

}  // namespace warmpool::share
