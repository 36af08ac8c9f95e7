// The programs that tests run as processes of their own. Each fails by throwing.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "gpu/kernels.hpp"
#include "warmpool/warmpool.hpp"

namespace warmpool::gpu {

using Arguments = std::vector<std::string>;

inline void require(bool holds, const std::string& expectation) {
  if (!holds) throw std::runtime_error("expected that " + expectation);
}

void free_at_exit(const Arguments& arguments);
void fork_beside_a_busy_thread(const Arguments& arguments);
void reveal_devices_late(const Arguments& arguments);
void reset_between_phases(const Arguments& arguments);
void fault_the_device(const Arguments& arguments);

void reset_with_pinned_blocks(const Arguments& arguments);
void fork_with_a_pinned_block(const Arguments& arguments);
void share_pinned_blocks_with_a_child(const Arguments& arguments);

void reset_while_publishing(const Arguments& arguments);

void import_blocks(const Arguments& arguments);

void use_correctly(const Arguments& arguments);
void overrun(const Arguments& arguments);
void use_after_free(const Arguments& arguments);
void leak(const Arguments& arguments);

}  // namespace warmpool::gpu
