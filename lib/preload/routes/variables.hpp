// A library that loads the driver itself may keep each function's address in an exported variable
// of the same name, as those made with cuew do. The loader binds such a name to the preload's
// function, and the library's first store to it would crash.
#pragma once

namespace warmpool::preload {

// Binds those names to the variables again, in all objects loaded since the last call.
void rebind_variables() noexcept;

}  // namespace warmpool::preload
