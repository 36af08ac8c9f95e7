#include "share/import.hpp"

#include "base/log.hpp"

namespace warmpool::detail {

ImportedBlock Import::open(const ExportedBlock& exported) {
  const share::Ticket ticket = share::decode(exported);
  driver::load();
  // The exporter is asked first, so that a stale block creates no context.
  share::Grant grant = share::ask_exporter(ticket, 0);
  auto import = std::make_unique<Import>(driver::peek_current_device({}).value_or(0));
  const driver::Scope scope(import->context_.handle);
  import->mapping_.open(import->context_, ticket, std::move(grant));
  import->wait_.open();
  import->handed_out_ = true;
  ImportedBlock imported;
  imported.import_ = std::move(import);
  return imported;
}

Import::~Import() {
  if (process::cuda_is_gone()) return;
  try {
    const driver::Scope relaxed(nullptr);
    try {
      unmap();
    } catch (...) {
      log::write_current_exception(LogLevel::error);
    }
    context_.release();
  } catch (...) {
    log::write_current_exception(LogLevel::error);
  }
}

void Import::unmap() {
  const bool idle = !handed_out_ || finish_work();
  const driver::Scope scope(context_.is_alive() ? context_.handle : nullptr);
  if (idle) {
    if (context_.is_alive()) wait_.close();
    mapping_.close(context_);
  } else {
    log::write(LogLevel::error,
               "warmpool: an imported block stays mapped: waiting for the device failed");
  }
}

bool Import::finish_work() {
  wait_.wait_for_current_sibling();
  if (!context_.was_reset()) {
    const driver::Scope scope(context_.handle);
    return wait_.close();
  }
  // A reset ends all work, but mapped memory outlives it, so the next context may have used it.
  driver::Context next = context_;
  if (driver::api().ctx_get_id(next.handle, &next.id) != CUDA_SUCCESS) return true;
  const driver::Scope scope(next.handle);
  ContextWait wait(next);
  wait.open();
  return wait.close();
}

}  // namespace warmpool::detail
