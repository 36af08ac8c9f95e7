// What is wrong with a pool, in a word and in full.
#pragma once

#include <string>

#include "stats/locate.hpp"
#include "term/styled.hpp"

namespace warmpool::command {

// From the least urgent to the most.
enum class Trouble { none, nearly_full, has_failed, growing, failing };

Trouble trouble_of(const Process& process, const PoolSnapshot& pool);

// Returns the pool that is in the worst trouble, or else the largest one, preferring device memory.
// Returns null if no pool was used.
const PoolSnapshot* main_pool(const Process& process);

// Returns "2369 failed", "growing", "nearly full", "paused" or "-".
StyledText state_of(const Process& process, const PoolSnapshot& pool);

struct DiagnosisForm {
  std::size_t columns = 0;
  std::size_t most_remedies = SIZE_MAX;
  bool with_facts = true;
};

// Says what has happened to the pool, why, and what to do. It is empty for a pool in no trouble.
StyledLines diagnosis_lines(const Process& process, const PoolSnapshot& pool,
                            const DiagnosisForm& form);

}  // namespace warmpool::command
