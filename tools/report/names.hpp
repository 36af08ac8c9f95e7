#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "report/holders.hpp"
#include "report/report.hpp"

namespace warmpool::report {

// Whether a holder is large enough to be seen beside the most that is live.
inline bool deserves_colour(Bytes held, Bytes most_live) {
  return held != 0 && held >= most_live / 100;
}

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
  std::int32_t add_stack(std::span<const std::string> frames);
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
  std::unordered_map<std::string, std::uint32_t> listed_frames_;
};

}  // namespace warmpool::report
