#include "share/exports.hpp"

#include <fcntl.h>

#include <map>
#include <mutex>

#include "base/failure.hpp"
#include "base/process/threads.hpp"
#include "base/text.hpp"
#include "share/server.hpp"
#include "warmpool/error.hpp"

namespace warmpool {

// One exported block.
struct Listing {
  driver::Context context;
  share::Token token{};
  share::Layout layout;
  std::vector<SharedMemory::Page> pages;

  // Held around each use of a page. Each listing has its own, so that a slow driver call delays no
  // other block's free.
  std::mutex mutex;
  bool withdrawn = false;
};

namespace {

using driver::api;
using share::Answer;
using share::Verdict;

void withdraw_listing(Listing& listing) {
  const std::lock_guard lock(listing.mutex);
  listing.withdrawn = true;
}

std::shared_ptr<Listing> make_listing(const driver::Context& context, const SharedMemory& memory) {
  const driver::Scope scope(context.handle);
  auto listing = std::make_shared<Listing>();
  listing->context = context;
  listing->token = share::random_token();
  listing->pages = memory.pages;
  share::Layout& layout = listing->layout;
  layout.allocation_bytes = memory.allocation.size;
  layout.offset = memory.block.begin - memory.allocation.begin;
  layout.block_bytes = memory.block.size;
  layout.pages = memory.pages.size();
  driver::check(api().device_get_uuid(&layout.device, context.device), "identify the device");
  if (memory.pages.empty()) {
    driver::check(api().ipc_get_handle(&layout.ipc, number(memory.allocation.begin)),
                  "export the block");
  } else if (!context.has(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)) {
    fail(Code::not_supported,
         formatted(
             "cannot export the block: device {} cannot share mapped memory by file descriptor\n"
             "  set backing=whole (WARMPOOL_BACKING=whole)",
             context.device));
  }
  return listing;
}

Answer refuse(Verdict verdict, int error = 0) {
  return {
      {process::cuda_is_gone() ? Verdict::exiting : verdict, static_cast<std::uint32_t>(error)}};
}

Answer grant(Listing& listing, std::size_t first_page) {
  if (listing.context.was_reset()) return refuse(Verdict::reset);
  const driver::Scope scope(listing.context.handle);
  Answer answer{{.layout = listing.layout}};
  answer.pages.reserve(share::kBatchPages);
  for (std::size_t page = first_page;
       page < listing.pages.size() && answer.pages.size() < share::kBatchPages; ++page) {
    if (listing.pages[page].size != listing.pages[first_page].size) break;
    answer.reply.detail = static_cast<std::uint32_t>(listing.pages[page].size / kKiB);
    const std::lock_guard lock(listing.mutex);
    if (listing.withdrawn) return refuse(Verdict::freed);
    int descriptor = -1;
    const CUresult result = api().mem_export(&descriptor, listing.pages[page].handle,
                                             CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    if (result != CUDA_SUCCESS) return refuse(Verdict::failed, result);
    answer.pages.emplace_back(descriptor);
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  return answer;
}

}  // namespace

struct Exports::State {
  std::mutex mutex;
  std::map<Address, std::shared_ptr<Listing>> by_block;
  std::map<share::Token, std::shared_ptr<Listing>> by_token;
  std::unique_ptr<share::Server> server;

  std::shared_ptr<Listing> find(const share::Token& token) {
    const std::lock_guard lock(mutex);
    const auto found = by_token.find(token);
    return found != by_token.end() ? found->second : nullptr;
  }

  Answer answer(const share::Request& request) {
    const process::BackgroundWork work;
    if (!work) return refuse(Verdict::exiting);
    const std::shared_ptr<Listing> listing = find(request.block);
    try {
      return listing ? grant(*listing, request.first_page) : refuse(Verdict::freed);
    } catch (const Error& error) {
      return refuse(Verdict::failed, error.code());
    }
  }
};

Exports::Exports(const driver::Context& context)
    : context_(context), state_(std::make_unique<State>()) {}

Exports::~Exports() {
  if (!process::cuda_is_gone()) {
    close();
  } else if (state_->server) {
    // The state is leaked. At exit the server's thread may still be using it, and a forked child
    // has no thread to join.
    [[maybe_unused]] const State* abandoned = state_.release();
  }
}

ExportedBlock Exports::add(const SharedMemory& memory) {
  // Made before the lock is taken, since it calls the driver.
  const std::shared_ptr<Listing> listing = make_listing(context_, memory);
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  if (!state.server) {
    state.server = std::make_unique<share::Server>(
        [&state](const share::Request& request) { return state.answer(request); });
  }
  const auto& listed = state.by_block.try_emplace(memory.block.begin, listing).first->second;
  any_.store(true, std::memory_order_relaxed);
  state.by_token.try_emplace(listed->token, listed);
  return share::encode({state.server->name(), listed->token, static_cast<std::uint32_t>(getpid())});
}

void Exports::withdraw(Address block) noexcept {
  std::unique_lock lock(state_->mutex);
  const auto entry = state_->by_block.extract(block);
  if (!entry) return;
  state_->by_token.erase(entry.mapped()->token);
  any_.store(!state_->by_block.empty(), std::memory_order_relaxed);
  lock.unlock();
  withdraw_listing(*entry.mapped());
}

Address Exports::first() const {
  const std::lock_guard lock(state_->mutex);
  return state_->by_block.empty() ? Address::null : state_->by_block.begin()->first;
}

void Exports::close() noexcept {
  std::unique_lock lock(state_->mutex);
  state_->by_block.clear();
  state_->by_token.clear();
  any_.store(false, std::memory_order_relaxed);
  std::unique_ptr<share::Server> server = std::move(state_->server);
  lock.unlock();
  server.reset();
}

}  // namespace warmpool
