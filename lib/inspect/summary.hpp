// The `summary` of the pools that a program calls itself. It is written at exit, to the log.
#pragma once

namespace warmpool::inspect {

class Inspector;

namespace summary {

// Call it before a pool with the setting opens, on a thread of the program's.
void expect();

// Call it before a pool is destroyed.
void keep_figures_of(Inspector& pool) noexcept;

// For the preload, once its own report covers the pools of its copy of the library.
void cancel() noexcept;

}  // namespace summary
}  // namespace warmpool::inspect
