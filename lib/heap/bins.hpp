#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "heap/span_node.hpp"

namespace warmpool {

// Free spans by size, in bitmap-indexed bins as in TLSF: 32 bins to each doubling.
class Bins {
 public:
  static constexpr unsigned kNone = ~0U;

  static unsigned bin_of(Bytes size) noexcept {
    const Bytes units = size >> kUnitBits;
    const auto shift = static_cast<unsigned>(std::bit_width(units | kPerDoubling)) - 6;
    return shift * kPerDoubling + static_cast<unsigned>(units >> shift);
  }

  // Note [Frontier]: the span that ends where the heap grows can become any size, so it is in the
  // last bin and is used last. Placement then depends neither on the page size nor on how far the
  // heap has grown before, and a repeated workload needs no more memory than its first round.
  [[nodiscard]] unsigned bin_for(Extent extent) const noexcept {
    return extent.end() == frontier ? kLastBin : bin_of(extent.size);
  }
  Address frontier = Address::null;

  void insert(SpanNode& node) noexcept { insert(node, bin_for(node.span.extent)); }

  void erase(SpanNode& node) noexcept {
    *node.bin_link = node.bin_next;
    if (node.bin_next != nullptr) node.bin_next->bin_link = node.bin_link;
    const unsigned word = node.bin / 64;
    words_[word] ^= std::uint64_t{heads_[node.bin] == nullptr} << (node.bin % 64);
    summary_ ^= std::uint64_t{words_[word] == 0} << word;
  }

  // Moves the node to the right bin after its size has changed.
  void update(SpanNode& node) noexcept {
    const unsigned bin = bin_for(node.span.extent);
    if (bin == node.bin) return;
    erase(node);
    insert(node, bin);
  }

  // The smallest span that holds `size`, and of equal ones the lowest. Only the first few spans of
  // a bin are compared, so that the time is bounded.
  [[nodiscard]] SpanNode* best_fit(Bytes size) const noexcept {
    unsigned bin = first_from(bin_of(size));
    if (bin == kNone) return nullptr;
    if (SpanNode* node = best_in(bin, size)) return node;
    bin = first_from(bin + 1);
    return bin == kNone ? nullptr : best_in(bin, size);
  }

  // The first bin at or above `bin` that has a span, or kNone.
  [[nodiscard]] unsigned first_from(unsigned bin) const noexcept {
    unsigned word = bin / 64;
    std::uint64_t bits = words_[word] & (~std::uint64_t{0} << (bin % 64));
    if (bits == 0) {
      const std::uint64_t above = summary_ & (~std::uint64_t{1} << word);
      if (above == 0) return kNone;
      word = static_cast<unsigned>(std::countr_zero(above));
      bits = words_[word];
    }
    return word * 64 + static_cast<unsigned>(std::countr_zero(bits));
  }

  // The last bin below `bin` that has a span, or kNone.
  [[nodiscard]] unsigned last_below(unsigned bin) const noexcept {
    unsigned word = bin / 64;
    std::uint64_t bits = words_[word] & ((std::uint64_t{1} << (bin % 64)) - 1);
    if (bits == 0) {
      const std::uint64_t below = summary_ & ((std::uint64_t{1} << word) - 1);
      if (below == 0) return kNone;
      word = 63 - static_cast<unsigned>(std::countl_zero(below));
      bits = words_[word];
    }
    return word * 64 + 63 - static_cast<unsigned>(std::countl_zero(bits));
  }
  [[nodiscard]] unsigned last() const noexcept { return last_below(kLastBin + 1); }

  [[nodiscard]] SpanNode* head(unsigned bin) const noexcept { return heads_[bin]; }

  static constexpr unsigned kMostCompared = 24;

 private:
  static constexpr unsigned kPerDoubling = 32;
  static constexpr unsigned kWords = 18;  // Enough for spans below 2^48 bytes.
  static constexpr unsigned kLastBin = kWords * 64 - 2;

  void insert(SpanNode& node, unsigned bin) noexcept {
    node.bin = bin;
    node.bin_link = &heads_[bin];
    node.bin_next = heads_[bin];
    if (node.bin_next != nullptr) node.bin_next->bin_link = &node.bin_next;
    heads_[bin] = &node;
    words_[bin / 64] |= std::uint64_t{1} << (bin % 64);
    summary_ |= std::uint64_t{1} << (bin / 64);
  }

  [[nodiscard]] SpanNode* best_in(unsigned bin, Bytes size) const noexcept {
    SpanNode* best = heads_[bin];
    if (best->bin_next == nullptr) return best->span.extent.size >= size ? best : nullptr;
    best = nullptr;
    Extent best_extent{Address::null, ~Bytes{0}};
    unsigned compared = 0;
    for (SpanNode* node = heads_[bin]; node != nullptr && compared < kMostCompared;
         node = node->bin_next, ++compared) {
      const Extent extent = node->span.extent;
      if (extent.size >= size &&
          (extent.size < best_extent.size ||
           (extent.size == best_extent.size && extent.begin < best_extent.begin))) {
        best = node;
        best_extent = extent;
      }
    }
    return best;
  }

  std::uint64_t summary_ = 0;
  std::array<std::uint64_t, kWords> words_{};
  std::array<SpanNode*, std::size_t{kWords} * 64> heads_{};
};

}  // namespace warmpool
