#include "adapters/thrust_blocks.hpp"

warmpool::PooledBlocks warmpool::pooled_blocks_of_plain_thrust() { return pooled_blocks(); }
