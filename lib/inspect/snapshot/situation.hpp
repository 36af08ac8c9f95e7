#pragma once

#include "inspect/snapshot/snapshot.hpp"
#include "pool/diagnosis/diagnosis.hpp"

namespace warmpool {

// The pool as it is in the snapshot, whether or not it has failed before.
diagnosis::Situation present_situation(const Snapshot& snapshot, const PoolSnapshot& pool);

// The pool at its last failure, unless it has not failed or a leak has begun since.
diagnosis::Situation diagnosed_situation(const Snapshot& snapshot, const PoolSnapshot& pool);

// Of the pool's last failure, which is what its error said. For a pool that has not failed, it is
// of the present: the cause is `none` unless a holder grows or the pool is nearly full.
diagnosis::Diagnosis diagnose(const Snapshot& snapshot, const PoolSnapshot& pool);

}  // namespace warmpool
