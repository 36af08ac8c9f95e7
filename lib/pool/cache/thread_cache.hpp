#pragma once

#include <array>
#include <boost/intrusive/slist.hpp>
#include <cassert>

#include "heap/block_map.hpp"
#include "record/thread_counters.hpp"

namespace warmpool {

// Blocks that one thread freed on one stream: a free list for each small size class, within a
// byte budget, and one large block. All of them are unfenced. Its lane locks it.
class ThreadCache {
 public:
  struct Block {
    Address address = Address::null;
    Slot* slot = nullptr;
    Record record;

    [[nodiscard]] Extent extent() const noexcept { return {address, record.size()}; }
    void make_live() const noexcept { slot->store(record, std::memory_order_release); }
  };

  ThreadCache() noexcept {
    for (Node& node : nodes_) spare_.push_front(node);
  }

  // Null if the class is empty. Valid until the next push.
  const Block* pop(unsigned size_class) noexcept {
    List& list = classes_[size_class];
    if (list.empty()) return nullptr;
    Node& node = list.front();
    list.pop_front();
    spare_.push_front(node);
    small_bytes_.add(0 - node.block.record.size());
    return &node.block;
  }

  bool push(const Block& block) noexcept {
    const Bytes size = block.record.size();
    const Bytes after = small_bytes_.get() + size;
    if (after > capacity_ || spare_.empty()) return false;
    small_bytes_.set(after);
    Node& node = spare_.front();
    spare_.pop_front();
    node.block = block;
    classes_[size_class_of(size)].push_front(node);
    return true;
  }

  // Hands each small block to `sink`.
  template <typename Sink>
  void empty_small(Sink sink) {
    for (unsigned size_class = 0; small_bytes_.get() != 0 && size_class < kSizeClasses;
         ++size_class) {
      while (const Block* block = pop(size_class)) sink(block->extent());
    }
  }

  [[nodiscard]] Bytes capacity() const noexcept { return capacity_; }
  [[nodiscard]] Bytes room() const noexcept { return capacity_ - small_bytes_.get(); }
  void set_capacity(Bytes capacity) noexcept {
    assert(capacity >= small_bytes_.get());
    capacity_ = capacity;
  }

  // Any thread may ask this.
  [[nodiscard]] Bytes bytes() const noexcept { return small_bytes_.get() + large_bytes_.get(); }

  // Note [One large block]: a large block is kept only if it was also this thread's last large
  // allocation, and goes back before any other large call. The heap would then give the same size
  // the same place, so this saves time and leaves best fit as it is.
  [[nodiscard]] Bytes large_bytes() const noexcept { return large_bytes_.get(); }
  void push_large(const Block& block) noexcept {
    assert(large_bytes() == 0);
    large_ = block;
    large_bytes_.set(block.record.size());
  }
  Block pop_large() noexcept {
    large_bytes_.set(0);
    return large_;
  }
  Bytes large_capacity = 0;

 private:
  using Hook =
      boost::intrusive::slist_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;
  struct Node : Hook {
    Block block;
  };
  using List = boost::intrusive::slist<Node, boost::intrusive::constant_time_size<false>>;

  Block large_;
  Counter<Bytes> large_bytes_;  // Zero if there is no large block.
  Counter<Bytes> small_bytes_;
  Bytes capacity_ = 0;
  List spare_;
  std::array<List, kSizeClasses> classes_;
  std::array<Node, 512> nodes_;
};

}  // namespace warmpool
