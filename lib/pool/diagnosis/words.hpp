// How a diagnosis names holders, rates, times and places. Every text is printable.
#pragma once

#include <string>

#include "pool/diagnosis/situation.hpp"

namespace warmpool::diagnosis {

// `the tag "kv-cache"`, `the call site "step (train.py:12)"` or "untagged memory".
std::string holder_text(const Holder& holder);
// "12.0 MiB a second", "3.5 GiB an hour"
std::string rate_text(const Growth& growth);
// "40 s", "12 min", "3.5 h", "6 days"
std::string duration_text(double seconds);
// "cannot allocate 2.0 GiB on device 0"
std::string request_text(const Situation& situation);
// "the device", "the host" or "the device with the host"
std::string_view place_text(MemoryKind kind);

}  // namespace warmpool::diagnosis
