// Counted objects whose destructor tells the host that a graph is gone. All of it needs the lock.
#pragma once

#include <vector>

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

void retain_object(CUuserObject handle, unsigned count);

// The object will outlive `launches`.
void release_object(CUuserObject handle, unsigned count, const Clock& launches);

// The objects whose destructors must run now. The host thereby knows that their launches are over.
std::vector<UserObject> take_due_objects();

}  // namespace warmpool::sim
