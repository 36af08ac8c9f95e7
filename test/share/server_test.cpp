// The exporter's side, with its importers in the same process.
#include <future>

#include "share/client.hpp"
#include "share/server.hpp"
#include "share/socket.hpp"
#include "sim_fixture.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::share {
namespace {

using Exporting = SimulatedSharing;

TEST_F(Exporting, ABlockKeepsItsBytesUntilItIsFreed) {
  Exporter exporter(true, 0, kUnit);
  const ExportedBlock first = exporter.add();
  EXPECT_EQ(exporter.add().bytes, first.bytes);
  exporter.remove();
  const ExportedBlock successor = exporter.add();
  EXPECT_ERROR(import_block(first), "has freed it");
  EXPECT_EQ(import_block(successor).size(), kUnit);
}

TEST_F(Exporting, ADeviceWithoutDescriptorsNamesTheSettingThatWorks) {
  sim::Machine machine;
  machine.posix_descriptors = false;
  reboot(machine);
  EXPECT_ERROR(Exporter(true, 0, kUnit).add(), "backing=whole");
  EXPECT_NO_THROW(Exporter(false, 0, kUnit).add());
}

TEST_F(Exporting, TheSocketExistsOnlyFromTheFirstExportToTheClose) {
  const std::size_t before = open_descriptors();
  Exporter exporter(true, 0, kUnit);
  exporter.remove();
  EXPECT_EQ(open_descriptors(), before);
  const ExportedBlock exported = exporter.add();
  exporter.exports.close();
  EXPECT_EQ(open_descriptors(), before);
  EXPECT_ERROR(import_block(exported), "destroyed its pool");
}

TEST_F(Exporting, SilentAndGarbledClientsDelayNobody) {
  Exporter exporter(true, 0, kUnit);
  const ExportedBlock exported = exporter.add();
  std::vector<Descriptor> stalled(100);
  for (Descriptor& client : stalled) client = connect_to(decode(exported).socket, kPatience);
  EXPECT_TRUE(send(stalled.back(), std::as_bytes(std::span("?"))));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(import_block(exported).size(), kUnit);
  exporter.remove();
  exporter.exports.close();
  EXPECT_LT(std::chrono::steady_clock::now() - start, kPatience / 2);
}

TEST_F(Exporting, AnImporterGivesUpOnASilentExporter) {
  const Ticket ticket{random_token(), random_token(), 1};
  const Descriptor listener = listen_at(ticket.socket);
  EXPECT_ERROR(ask_exporter(ticket, 0, std::chrono::milliseconds(20)), "does not answer");
}

TEST_F(Exporting, AnExporterOfFormatOneIsStillUnderstood) {
  Exporter exporter(true, kUnit, 40 * kPage);
  const Ticket current = decode(exporter.add());
  // That format's replies are today's, without the size of their pages.
  const Server old([&](const Request& request) {
    Grant grant = ask_exporter(current, request.first_page);
    return Answer{{.layout = grant.layout}, std::move(grant.pages)};
  });
  const driver::Scope scope(exporter.context.handle);
  const Address last = exporter.memory.block.end() - 4;
  fill(last, 4, 7);
  const ImportedBlock imported = import_block(encode({old.name(), current.block, 1}));
  EXPECT_EQ(word_at(address_of(imported.data()) + imported.size() - 4), 7U);
}

TEST_F(Exporting, ABlockOnPagesOfSeveralSizesArrivesWhole) {
  Pool pool(0);
  void* block = pool.allocate(46 * kMiB);  // Five pages of 8 MiB, then 4 MiB and 2 MiB.
  const driver::Retained device(0);
  const driver::Scope scope(device.context.handle);
  for (std::uint32_t i = 0; i < 46; ++i) fill(address_of(block) + i * kMiB, 4, i);
  const ImportedBlock imported = import_block(pool.export_block(block));
  for (std::uint32_t i = 0; i < 46; ++i) {
    EXPECT_EQ(word_at(address_of(imported.data()) + i * kMiB), i);
  }
}

TEST_F(Exporting, ASlowExportDoesNotDelayAnotherBlocksFree) {
  Exporter exporter(true, 0, kUnit);
  SharedMemory other = exporter.memory;
  other.block.begin = other.block.end();
  const ExportedBlock freed = exporter.exports.add(other);
  sim::on_call("cuMemExportToShareableHandle", [&] {
    std::async(std::launch::async, [&] { exporter.exports.remove(other.block.begin); }).get();
  });
  EXPECT_EQ(import_block(exporter.add()).size(), kUnit);
  sim::on_call("cuMemExportToShareableHandle", {});
  EXPECT_ERROR(import_block(freed), "has freed it");
}

TEST_F(Exporting, AFreeBetweenTwoBatchesFailsTheImportAndLeavesNothing) {
  {
    Exporter exporter(true, 0, 2 * kBatchPages * kPage);
    sim::on_call("cuMemImportFromShareableHandle", [&] { exporter.remove(); });
    EXPECT_ERROR(import_block(exporter.add()), "has freed it");
    sim::on_call("cuMemImportFromShareableHandle", {});
    EXPECT_EQ(sim::calls("cuMemExportToShareableHandle"), kBatchPages);
  }
  expect_nothing_held();
}

TEST_F(Exporting, AFailureInTheExporterReachesTheImporter) {
  Exporter exporter(true, 0, 3 * kPage);
  sim::fail("cuMemExportToShareableHandle", CUDA_ERROR_OPERATING_SYSTEM, 1);
  EXPECT_ERROR(import_block(exporter.add()), "CUDA_ERROR_OPERATING_SYSTEM");
  EXPECT_EQ(import_block(exporter.add()).size(), 3 * kPage);
}

TEST_F(Exporting, AResetOfTheExportersDeviceEndsItsBlocks) {
  Exporter exporter(true, 0, kUnit);
  const ExportedBlock exported = exporter.add();
  ASSERT_EQ(cuDevicePrimaryCtxReset(0), CUDA_SUCCESS);
  EXPECT_ERROR(import_block(exported), "has reset its device");
}

}  // namespace
}  // namespace warmpool::share
