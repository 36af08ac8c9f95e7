#include "report/address_map.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

namespace warmpool::report {
namespace {

// These limits hold for the whole page. A listed piece takes up to 70 bytes of the page, and a cell
// takes 3 for each moment.
constexpr std::size_t kMostBlocks = 40'000;
constexpr std::size_t kMostRanges = 8'000;
constexpr std::size_t kMostCells = 1536;
constexpr std::size_t kMostCellMoments = 900'000;

// Turns addresses into offsets on a map without the gaps.
class Axis {
 public:
  // Sorts the layout by address.
  explicit Axis(Layout& layout) {
    std::ranges::sort(layout.reserved, {}, &Stay::address);
    std::ranges::sort(layout.blocks, {}, &Stay::address);
    auto range = layout.reserved.begin();
    for (const Stay& block : layout.blocks) {
      while (range != layout.reserved.end() && range->address <= block.address) add(*range++);
      add(block);
    }
    while (range != layout.reserved.end()) add(*range++);
  }

  [[nodiscard]] Bytes bytes() const { return bytes_; }

  [[nodiscard]] Bytes offset_of(std::uint64_t address) const {
    const Run& run = *std::prev(std::ranges::upper_bound(runs_, address, {}, &Run::address));
    return run.offset + (address - run.address);
  }

 private:
  struct Run {
    std::uint64_t address = 0;
    Bytes offset = 0;
  };

  void add(const Stay& stay) {
    if (runs_.empty() || stay.address > end_) {
      runs_.push_back({stay.address, bytes_});
      end_ = stay.address;
    }
    const Bytes more = left_of(stay.address + stay.block.bytes, end_);
    bytes_ += more;
    end_ += more;
  }

  std::vector<Run> runs_;
  std::uint64_t end_ = 0;
  Bytes bytes_ = 0;
};

// Moves the largest to the front, and returns the rest.
std::span<const Stay> set_aside_smallest(std::vector<Stay>& stays, std::size_t most,
                                         std::uint32_t peak) {
  if (stays.size() <= most) return {};
  std::ranges::nth_element(stays, stays.begin() + static_cast<std::ptrdiff_t>(most), std::greater(),
                           [peak](const Stay& stay) {
                             return std::pair(stay.first <= peak && peak < stay.until,
                                              stay.block.bytes);
                           });
  return std::span(stays).subspan(most);
}

// How full of each colour each cell is at each moment.
class Cells {
 public:
  Cells(const Axis& axis, std::uint32_t cells, std::uint32_t moments)
      : axis_(axis),
        cells_(cells),
        moments_(moments),
        cell_bytes_(axis.bytes() / cells + 1),
        changes_(std::size_t{cells} * (moments + 1) * kShades) {}

  void add(const Stay& stay, std::uint32_t colour) {
    Bytes offset = axis_.offset_of(stay.address);
    const Bytes end = std::min(offset + stay.block.bytes, axis_.bytes());
    for (Bytes cell = offset / cell_bytes_; offset < end; ++cell) {
      const Bytes bytes = std::min(end, (cell + 1) * cell_bytes_) - offset;
      at(cell, stay.first)[colour] += bytes;
      at(cell, stay.until)[colour] -= bytes;
      offset += bytes;
    }
  }

  void write(std::string& levels, std::string& colours) {
    levels.resize(std::size_t{cells_} * moments_);
    colours.resize(levels.size());
    for (std::size_t cell = 0; cell < cells_; ++cell) {
      std::vector<Bytes> now(kShades);
      for (std::size_t moment = 0; moment < moments_; ++moment) {
        Bytes all = 0;
        for (std::size_t shade = 0; shade < kShades; ++shade) {
          all += now[shade] += at(cell, moment)[shade];
        }
        const double share = static_cast<double>(all) / static_cast<double>(cell_bytes_);
        const std::size_t index = moment * cells_ + cell;
        levels[index] = static_cast<char>('a' + std::ceil(std::min(share, 1.0) * ('z' - 'a')));
        colours[index] = static_cast<char>('0' + (std::ranges::max_element(now) - now.begin()));
      }
    }
  }

 private:
  static constexpr std::size_t kShades = kColours + 1;

  Bytes* at(std::size_t cell, std::size_t moment) {
    return &changes_[(cell * (moments_ + 1) + moment) * kShades];
  }

  const Axis& axis_;
  std::uint32_t cells_;
  std::uint32_t moments_;
  Bytes cell_bytes_;
  std::vector<Bytes> changes_;  // The change since the moment before; a decrease wraps around.
};

}  // namespace

AddressMap address_map(Layout layout, Names& names, std::size_t pools) {
  const Axis axis(layout);
  const auto small_ranges = set_aside_smallest(layout.reserved, kMostRanges / pools, layout.peak);
  const auto small_blocks = set_aside_smallest(layout.blocks, kMostBlocks / pools, layout.peak);

  AddressMap map;
  map.bytes = axis.bytes();
  const auto piece_for = [&](const Stay& stay) {
    return Piece{axis.offset_of(stay.address), stay.address, stay.block.bytes, stay.first,
                 stay.until};
  };
  for (std::size_t i = 0; i < layout.reserved.size() - small_ranges.size(); ++i) {
    map.reserved.push_back(piece_for(layout.reserved[i]));
  }
  for (std::size_t i = 0; i < layout.blocks.size() - small_blocks.size(); ++i) {
    const Stay& stay = layout.blocks[i];
    Piece& piece = map.blocks.emplace_back(piece_for(stay));
    piece.holder = names.holder(stay.block);
    piece.stack = names.stack(stay.block.label);
  }

  Remainder& remainder = map.remainder;
  remainder.cells = static_cast<std::uint32_t>(
      std::min(kMostCells, kMostCellMoments / layout.moments) / pools + 1);
  remainder.blocks = small_blocks.size();
  if (!small_ranges.empty()) {
    Cells cells(axis, remainder.cells, layout.moments);
    for (const Stay& stay : small_ranges) cells.add(stay, 0);
    std::string unused;
    cells.write(remainder.reserved, unused);
  }
  if (!small_blocks.empty()) {
    Cells cells(axis, remainder.cells, layout.moments);
    for (const Stay& stay : small_blocks) cells.add(stay, names.colour(stay.block));
    cells.write(remainder.live, remainder.colour);
  }
  return map;
}

}  // namespace warmpool::report
