// Note [Emptying the cache for a capture]
//
// torch.cuda.graph empties the caches before each capture, because PyTorch's private pools cannot
// use its cached blocks. The pool's can, so the pool keeps its memory. A trim would also give later
// tensors other addresses, for which torch.compile would capture again, and so trim again.
#pragma once

#include <cstddef>

namespace warmpool::python {

// Whether this thread is inside torch.cuda.graph's `__enter__`.
inline thread_local constinit bool is_starting_capture = false;

// The pool still trims if the device has less free, since a graph needs the driver's memory too.
inline constexpr std::size_t kRoomForAGraph = std::size_t{1} << 30;

}  // namespace warmpool::python
