// Decides why memory ran out, or will.
#pragma once

#include "pool/diagnosis/situation.hpp"

namespace warmpool::diagnosis {

enum class Cause {
  none,       // The pool has room, and nothing grows.
  leak,       // A holder keeps growing.
  limit,      // The limit or the headroom is in the way, and there is room beyond it.
  outside,    // Memory that others hold would have been enough.
  scattered,  // The pool has enough free memory, but not in usable pieces.
  too_large,  // The live blocks and the request exceed all that there is.
  driver,     // The driver refused, although it reports enough free memory.
  unknown,    // The file has a failure, but not what the pool worked under.
};

// The enumerator's name, with a hyphen for the underscore.
std::string_view word_for(Cause cause);

Cause cause_of(const Situation& situation);

// The live and graph bytes with the request. If the request is not known, it is a tenth more than
// the pool can have.
std::uint64_t needed_bytes(const Situation& situation);
// That, with an allowance for partly used pages.
std::uint64_t wanted_bytes(const Situation& situation);

// Whether a job that has outlived a failure by `seconds` has begun to leak. The leak then matters
// more than the failure.
bool has_leaked_since(const Situation& failure, const Situation& later, double seconds);

}  // namespace warmpool::diagnosis
