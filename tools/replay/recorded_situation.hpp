#pragma once

#include "pool/diagnosis/diagnosis.hpp"
#include "record/trace/recording.hpp"

namespace warmpool::command {

// One pool of a recording at its last failure or, if it had none, at the end. Its holders' growth
// is judged up to the first failure that found the pool as full, since nothing can grow after that.
diagnosis::Situation situation_of(const Recording& recording, std::uint16_t pool);

// The pool of an allocation or a failure, as if that event were its first failure.
diagnosis::Situation situation_at(const Recording& recording, std::size_t event);

// As `situation_of`, but at the last allocation if a leak has begun since the failure.
diagnosis::Situation most_pressing_situation(const Recording& recording, std::uint16_t pool);

}  // namespace warmpool::command
