#pragma once

#include <memory>
#include <string>

#include "pool/arena/freer.hpp"
#include "pool/arena/reserver.hpp"
#include "pool/device.hpp"

namespace warmpool {

// One kind of a pool's memory, for one life of the device's context. It owns the tiers, and the
// classes that work on them: one for each job of the slow paths.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // Takes over the retained context. The settings are from `settings_for`.
  Arena(Device& device, const driver::Context& context, const KindTraits& kind, Settings settings);

  // Makes the driver calls. After a failure, call `close`. `transport` is from `find_transport`.
  void open(const std::optional<std::string>& transport);

  // Gives everything back but the addresses. After a reset, only mapped memory is left to give.
  void close(bool context_alive) noexcept;
  void free_addresses() noexcept;

  std::shared_ptr<Lane> open_lane(StreamId id, const StreamRef& ref,
                                  const std::shared_ptr<ThreadCounters>& counters);
  void close_lane(Lane& lane);

  // Nothing if no live block starts there.
  std::optional<ExportedBlock> export_block(Address address);

  // Asks the driver nothing; `Finisher::poll` brings the figures up to date.
  Stats stats();

  // Whether the address is in the arena's memory, live or free.
  [[nodiscard]] bool contains(Address address) const {
    return backing().search_start(address) != Address::null;
  }

  // No other arena of the process ever has the same serial.
  [[nodiscard]] std::uint64_t serial() const noexcept { return serial_; }
  [[nodiscard]] const KindTraits& kind() const noexcept { return parts_.kind; }
  [[nodiscard]] const driver::Context& context() const noexcept { return parts_.context; }
  [[nodiscard]] const std::string& device_name() const noexcept { return device_name_; }
  [[nodiscard]] const std::string& backing_reason() const noexcept { return backing_reason_; }

  [[nodiscard]] const HitSwitch& hits() const noexcept { return tiers.hits; }
  [[nodiscard]] const BlockMap& blocks() const noexcept { return parts_.blocks; }
  [[nodiscard]] const Footprint& footprint() const noexcept { return parts_.footprint; }
  [[nodiscard]] BackingStore& backing() const noexcept { return *tiers.backing; }
  [[nodiscard]] Journal& journal() noexcept { return parts_.footprint.journal; }
  [[nodiscard]] Events& events() noexcept { return parts_.events; }

 private:
  const std::uint64_t serial_;
  ArenaParts parts_;
  std::string device_name_;  // For a profile, which may be saved after the driver has shut down.
  std::string backing_reason_;

 public:
  // Each of these members uses only the ones declared above it.
  Tiers tiers{serial_, parts_};
  Refusals refusals{tiers};
  Finisher finisher;
  Trimmer trimmer{tiers, finisher};
  Allocator allocator{tiers, finisher, trimmer};
  Freer freer{tiers, finisher, trimmer, allocator};
  Reserver reserver{tiers, finisher, allocator, refusals};
};

}  // namespace warmpool
