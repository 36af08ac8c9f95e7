// Sets of addresses, as lists of extents.
#pragma once

#include <vector>

#include "base/units.hpp"

namespace warmpool {

// The addresses of `all` that are not in `taken`: in order, with extents that touch joined.
std::vector<Extent> without(const std::vector<Extent>& all, const std::vector<Extent>& taken);

// The parts of `where` that lie in `ordered`, which is a result of `without`.
std::vector<Extent> parts_in(Extent where, const std::vector<Extent>& ordered);

Bytes total_size(const std::vector<Extent>& extents) noexcept;

}  // namespace warmpool
