#include "memory/choice.hpp"

#include "base/text.hpp"
#include "memory/peers.hpp"

namespace warmpool {

BackingChoice choose_backing(const Settings& settings, const driver::Context& context,
                             const std::optional<std::string>& transport) {
  if (settings.check) return {Backing::whole, "check is on"};
  if (settings.backing != Backing::automatic) return {settings.backing, "the settings name it"};
  // See Note [Transports].
  if (transport) return {Backing::whole, *transport};
  // See Note [Peers].
  if (const Peers peers = Peers::of(context.device); !peers.out_of_reach.empty()) {
    return {Backing::whole, formatted("device {} has no peer access to device {}",
                                      peers.out_of_reach.front(), context.device)};
  }
  return {Backing::mapped, "nothing was found that needs whole blocks"};
}

}  // namespace warmpool
