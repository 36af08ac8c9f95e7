// Two processes send each other device blocks over UCX. With WARMPOOL_TEST_LINKED the blocks are
// the default pool's. Otherwise they are cudaMalloc's, for the preload.
#include <ucp/api/ucp.h>

#include <array>
#include <cstdio>

#include "gpu/runtime.hpp"
#include "gpu/transport/ranks.hpp"

#ifdef WARMPOOL_TEST_LINKED
#include "warmpool/warmpool.hpp"
#endif

namespace warmpool::gpu {
namespace {

// Each would cross a page of the mapped backing.
constexpr std::array kSizes = {5 * kMiB + 512, 5 * kMiB, 40 * kMiB};

#ifdef WARMPOOL_TEST_LINKED
void* allocate(std::size_t bytes) { return default_pool().allocate(bytes); }
void deallocate(void* block) { default_pool().deallocate(block); }
void give_back() { default_pool().trim(); }

// The pool opens before UCX starts, which is the harder order.
void open_pool() {
  const bool is_whole = default_pool().backing() == Backing::whole;
  require(is_whole || Settings::from_environment().backing == Backing::mapped,
          "the pool chooses whole blocks beside UCX");
}
#else
void* allocate(std::size_t bytes) {
  void* block = nullptr;
  CUDA_OK(cudaMalloc(&block, bytes));
  return block;
}
void deallocate(void* block) { CUDA_OK(cudaFree(block)); }
void give_back() {}
void open_pool() { deallocate(allocate(kMiB)); }
#endif

void check(ucs_status_t status, const std::string& action) {
  if (status != UCS_OK) throw std::runtime_error(action + ": " + ucs_status_string(status));
}

class Connection {
 public:
  explicit Connection(const Rank& rank) {
    ucp_params_t wanted{};
    wanted.field_mask = UCP_PARAM_FIELD_FEATURES;
    wanted.features = UCP_FEATURE_TAG;
    check(ucp_init(&wanted, nullptr, &context_), "ucp_init");
    ucp_context_attr_t facts{};
    facts.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
    check(ucp_context_query(context_, &facts), "ucp_context_query");
    if ((facts.memory_types >> UCS_MEMORY_TYPE_CUDA & 1U) == 0) {
      throw Skip{"this UCX has no CUDA module, or cannot load it"};
    }
    const ucp_worker_params_t defaults{};
    check(ucp_worker_create(context_, &defaults, &worker_), "ucp_worker_create");

    ucp_worker_attr_t own{};
    own.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS;
    check(ucp_worker_query(worker_, &own), "ucp_worker_query");
    const std::string theirs =
        rank.exchange({reinterpret_cast<const char*>(own.address), own.address_length});
    ucp_worker_release_address(worker_, own.address);
    ucp_ep_params_t target{};
    target.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    target.address = reinterpret_cast<const ucp_address_t*>(theirs.data());
    check(ucp_ep_create(worker_, &target, &endpoint_), "ucp_ep_create");
  }

  // UCX is not told the kind of memory, just as MPI programs do not tell it.
  void swap(const void* outgoing, void* incoming, std::size_t bytes) {
    const ucp_request_param_t plain{};
    ++tag_;
    void* receiving = ucp_tag_recv_nbx(worker_, incoming, bytes, tag_, ~ucp_tag_t{0}, &plain);
    finish(ucp_tag_send_nbx(endpoint_, outgoing, bytes, tag_, &plain), "send");
    finish(receiving, "receive");
  }

  // Unlike `Rank::meet`, it goes on answering the other rank, which may still need that.
  void meet() {
    const char outgoing = 0;
    char incoming = 0;
    swap(&outgoing, &incoming, 1);
  }

  void close(const Rank& rank) {
    rank.meet();
    ucp_worker_destroy(worker_);
    ucp_cleanup(context_);
  }

 private:
  void finish(ucs_status_ptr_t request, const char* action) {
    if (!UCS_PTR_IS_PTR(request)) return check(UCS_PTR_STATUS(request), action);
    while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_);
    check(ucp_request_check_status(request), action);
    ucp_request_free(request);
  }

  ucp_context_h context_ = nullptr;
  ucp_worker_h worker_ = nullptr;
  ucp_ep_h endpoint_ = nullptr;
  ucp_tag_t tag_ = 0;
};

void swap_blocks(const Rank& rank) {
  static_cast<void>(rank.enter_device());
  open_pool();
  Connection connection(rank);
  const auto own = static_cast<std::uint32_t>(rank.number);
  std::uint32_t seed = 0;
  // Later rounds get earlier addresses: first from the pool's cache, and then with new memory.
  for (int round = 0; round < 4; ++round) {
    std::vector<void*> blocks;
    for (const std::size_t bytes : kSizes) {
      void* outgoing = blocks.emplace_back(allocate(bytes));
      void* incoming = blocks.emplace_back(allocate(bytes));
      seed += 2;
      upload(outgoing, pattern(bytes, seed + own));
      connection.swap(outgoing, incoming, bytes);
      connection.meet();
      require_contents(incoming, pattern(bytes, seed + 1 - own),
                       "a block of round " + std::to_string(round));
    }
    for (void* block : blocks) deallocate(block);
    if (round > 0) give_back();
    std::printf("rank %d: round %d is right, from %p\n", rank.number, round, blocks.front());
  }
  connection.close(rank);
}

}  // namespace
}  // namespace warmpool::gpu

int main() { return warmpool::gpu::run_two_ranks(warmpool::gpu::swap_blocks); }
