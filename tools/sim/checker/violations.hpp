// What the checker has found, and the phases of the process in which any call is wrong.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warmpool::sim {

void report(std::string violation);
void forget_violations();

// From now on a forked child may not call the driver.
void watch_for_forks();
bool in_forked_child();
// Takes no lock, since the thread that held it may not exist in the child.
void report_in_forked_child(std::string_view call);

void set_shut_down(bool value);
bool is_shut_down();

}  // namespace warmpool::sim
