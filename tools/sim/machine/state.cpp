#include "sim/machine/state.hpp"

#include "sim/calls/user_objects.hpp"
#include "sim/checker/late_copies.hpp"
#include "sim/machine/environment.hpp"

namespace warmpool::sim {

State& state() {
  static State* const instance = [] {
    auto* made = new State;
    made->machine = machine_from_environment();
    return made;
  }();
  return *instance;
}

std::uint64_t new_id() {
  static constinit Relaxed<std::uint64_t> last;
  return last.add(1);
}

Locked::~Locked() {
  const std::vector<UserObject> due = take_due_objects();
  complete_known_copies();
  state().mutex.unlock();
  for (const UserObject& object : due) {
    set_in_callback(true);
    object.destroy(object.argument);
    set_in_callback(false);
  }
}

}  // namespace warmpool::sim
