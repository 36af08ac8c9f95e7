// A service that does as the test says, and notes what it was asked.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "preload/service/service.hpp"

namespace warmpool::preload {

struct FakeService {
  std::optional<service::Block> block;  // It serves every allocation, and is the only one freed.
  std::size_t cached_bytes = 0;
  std::function<bool()> make_room = [] { return false; };
  service::Answer export_answer;

  int frees = 0;
  CUdeviceptr never_reused = 0;
  CUstream free_stream = nullptr;
  std::vector<service::Copy> copies;
  std::vector<std::string> context_events;
};

FakeService& fake();

}  // namespace warmpool::preload
