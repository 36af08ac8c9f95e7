#include "share/ticket.hpp"

#include <cstring>
#include <numeric>

#include "fixture.hpp"

namespace warmpool::share {
namespace {

// Each format, byte for byte. Other builds send and expect exactly these, so they never change.
ExportedBlock sample(unsigned char version = 2) {
  constexpr std::array<std::uint64_t, 3> kChecksums = {0x72319c8d3856443e, 0xd461c42294548d5d,
                                                       0x2324d01d102745dc};
  const std::uint64_t checksum = kChecksums.at(version - 1U);
  ExportedBlock exported{{'w', 'a', 'r', 'm', 'p', 'o', 'o', 'l', version}};
  std::iota(&exported.bytes[12], &exported.bytes[44], 1);
  exported.bytes[44] = 0x19;
  exported.bytes[45] = 0x10;
  std::memcpy(&exported.bytes[184], &checksum, sizeof checksum);
  return exported;
}

TEST(ExportedBytes, EachSampleIsReadAndTheNewestIsWritten) {
  for (const ExportedBlock& exported : {sample(1), sample(2)}) {
    const Ticket ticket = decode(exported);
    EXPECT_EQ(ticket.socket.front(), 1);
    EXPECT_EQ(ticket.block.back(), 32);
    EXPECT_EQ(ticket.process, 4121U);
    EXPECT_EQ(encode(ticket).bytes, sample().bytes);
  }
}

TEST(ExportedBytes, DamageToAnyByteIsNoticed) {
  for (std::size_t index = 0; index < sizeof(ExportedBlock); ++index) {
    ExportedBlock damaged = sample();
    damaged.bytes[index] ^= 0x10;
    EXPECT_ERROR(import_block(damaged), "damaged");
  }
  EXPECT_ERROR(import_block(ExportedBlock{}), "damaged");
}

TEST(ExportedBytes, ANewerFormatIsToldFromDamage) {
  EXPECT_ERROR(import_block(sample(3)), "exported in format 3");
}

}  // namespace
}  // namespace warmpool::share
