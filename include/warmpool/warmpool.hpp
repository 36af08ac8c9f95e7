/// The whole C++ interface. It needs C++17, and no CUDA header.
#pragma once

#include "warmpool/buffer.hpp"
#include "warmpool/error.hpp"
#include "warmpool/pool.hpp"
#include "warmpool/region.hpp"
#include "warmpool/settings.hpp"
#include "warmpool/sharing.hpp"
#include "warmpool/statistics.hpp"
#include "warmpool/stats.hpp"
#include "warmpool/stream.hpp"
#include "warmpool/warm_up.hpp"
