// Who holds a block: its tag, or else its call stack, or else its size and stream.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/trace/recording.hpp"
#include "report/report.hpp"

namespace warmpool::report {

// Makes at most the first `most` bytes printable, and puts "..." for the rest.
std::string clipped(std::string_view text, std::size_t most = 200);

// Returns the exponent of the power of two at or above a size, which counts as at least 512 B.
unsigned size_bits(Bytes bytes);

// What is known of a block.
struct Origin {
  Bytes bytes = 0;
  std::uint32_t label = 0;
  std::uint32_t stream = RecordedEvent::kNoStream;
};

enum class HolderKey : std::uint64_t {};

class Holders {
 public:
  Holders(const std::vector<Label>& labels, bool by_stream);

  [[nodiscard]] HolderKey key_of(const Origin& block) const;
  [[nodiscard]] HolderKey key_of(std::uint32_t label) const {
    return HolderKey{first_alike_[label]};
  }
  [[nodiscard]] std::string name_of(HolderKey key) const;
  [[nodiscard]] const std::vector<std::string>& stack_of(std::uint32_t label) const {
    return labels_[label].stack;
  }

 private:
  void find_telling_frames();

  const std::vector<Label>& labels_;
  // For each label, the first frame that sets its stack apart.
  std::vector<std::size_t> telling_frame_;
  std::vector<std::uint32_t> first_alike_;  // Labels with one tag have one holder.
  bool by_stream_;
};

// Adds names and stacks to a pool's report as they are first needed, until their share of the page
// is spent. After that it gives kNone.
class Names {
 public:
  Names(const Holders& holders, PoolReport& report, std::size_t page_bytes)
      : holders_(holders),
        report_(report),
        name_bytes_(page_bytes / 2),
        stack_bytes_(name_bytes_) {}

  std::int32_t holder(HolderKey key);
  std::int32_t holder(const Origin& block) { return holder(holders_.key_of(block)); }
  std::int32_t stack(std::uint32_t label);
  // Returns a number from 0 to kColours, and adds no name to the report.
  [[nodiscard]] std::uint32_t colour(const Origin& block) const;

  [[nodiscard]] const Holders& holders() const { return holders_; }

 private:
  const Holders& holders_;
  PoolReport& report_;
  std::size_t name_bytes_;
  std::size_t stack_bytes_;
  std::unordered_map<HolderKey, std::int32_t> listed_holders_;
  std::unordered_map<std::uint32_t, std::int32_t> listed_stacks_;
};

// Sums blocks by holder.
class HolderSums {
 public:
  explicit HolderSums(Names& names) : names_(names) {}

  void add(const Origin& block) {
    add(names_.holders().key_of(block), block.label, {block.bytes, 1});
  }
  // Adds blocks whose sizes are known only in sum.
  void add_all(std::uint32_t label, Bytes bytes, std::uint64_t blocks) {
    add(names_.holders().key_of(label), label, {bytes, blocks});
  }
  Holdings finish();

 private:
  struct Sum {
    Bytes bytes = 0;
    std::uint64_t blocks = 0;
  };

  void add(HolderKey key, std::uint32_t label, Sum more);

  Names& names_;
  std::unordered_map<HolderKey, Sum> by_holder_;
  std::unordered_map<std::uint32_t, Bytes> by_stack_;
};

}  // namespace warmpool::report
