#include "warmpool/sharing.hpp"

#include <bit>
#include <map>
#include <mutex>

#include "api/c/errors.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "share/import.hpp"
#include "warmpool/warmpool.h"

namespace warmpool {

ImportedBlock::ImportedBlock() noexcept = default;
ImportedBlock::ImportedBlock(ImportedBlock&& other) noexcept = default;
ImportedBlock& ImportedBlock::operator=(ImportedBlock&& other) noexcept = default;
ImportedBlock::~ImportedBlock() = default;

void* ImportedBlock::data() const noexcept {
  return import_ ? pointer_to(import_->block().begin) : nullptr;
}

std::size_t ImportedBlock::size() const noexcept { return import_ ? import_->block().size : 0; }

ImportedBlock import_block(const ExportedBlock& exported) { return detail::Import::open(exported); }

namespace {

// What C callers have open. A block of the whole backing has the same address each time.
struct OpenImports {
  std::mutex mutex;  // A leaf: blocks are closed after it is released.
  std::multimap<void*, ImportedBlock> blocks;
};

// Never destroyed, since static destructors call in.
OpenImports& open_imports() {
  static auto* const instance = new OpenImports;
  return *instance;
}

void keep(ImportedBlock&& imported) {
  const std::lock_guard lock(open_imports().mutex);
  open_imports().blocks.emplace(imported.data(), std::move(imported));
}

ImportedBlock take(void* block) {
  const std::lock_guard lock(open_imports().mutex);
  auto entry = open_imports().blocks.extract(block);
  if (!entry) {
    fail(Code::invalid_value,
         "cannot close " + to_text(address_of(block)) +
             ": it does not come from warmpool_import_block, or is closed already");
  }
  return std::move(entry.mapped());
}

}  // namespace
}  // namespace warmpool

int warmpool_import_block(void** block, size_t* bytes, const warmpool_exported_block* exported) {
  using namespace warmpool;
  return code_of([&] {
    if (bytes != nullptr) *bytes = 0;
    require_not_null(block);
    *block = nullptr;
    require_not_null(exported);
    ImportedBlock imported = import_block(std::bit_cast<ExportedBlock>(*exported));
    void* const data = imported.data();
    const std::size_t size = imported.size();
    keep(std::move(imported));
    *block = data;
    if (bytes != nullptr) *bytes = size;
  });
}

int warmpool_close_imported_block(void* block) {
  using namespace warmpool;
  return code_of([&] {
    if (block != nullptr && !process::cuda_is_gone()) take(block);
  });
}
