#include "pool/diagnosis/words.hpp"

#include <algorithm>
#include <array>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "record/call_site.hpp"

namespace warmpool::diagnosis {
namespace {

constexpr double kMinute = 60;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;

// A frame ends with its file and line, so a long one loses its middle.
std::string frame_text(std::string_view frame) {
  constexpr std::size_t kHalf = 60;
  if (frame.size() <= 2 * kHalf) return printable(frame);
  return printable(frame.substr(0, kHalf)) + "..." + printable(frame.substr(frame.size() - kHalf));
}

}  // namespace

std::string holder_text(const Holder& holder) {
  const Label& label = holder.label;
  if (!label.stack.empty()) return "the call site \"" + frame_text(call_site(label.stack)) + "\"";
  return label.tag.empty() ? "untagged memory" : "the tag " + excerpt(label.tag);
}

std::string rate_text(const Growth& growth) {
  const double rate = std::min(growth.bytes_per_second(), 1e18);
  const auto per = [rate](double seconds) { return static_cast<Bytes>(rate * seconds); };
  if (per(1) >= kMiB) return to_text(per(1)) + " a second";
  if (per(kMinute) >= kMiB) return to_text(per(kMinute)) + " a minute";
  return to_text(per(kHour)) + " an hour";
}

std::string duration_text(double seconds) {
  if (seconds < 2 * kMinute) return formatted("{:.0f} s", seconds);
  if (seconds < 2 * kHour) return formatted("{:.0f} min", seconds / kMinute);
  if (seconds < 2 * kDay) return formatted("{:.1f} h", seconds / kHour);
  return formatted("{:.0f} days", seconds / kDay);
}

std::string request_text(const Situation& situation) {
  const std::string bytes = to_text(situation.asked_bytes);
  return situation.kind == MemoryKind::device
             ? formatted("cannot allocate {} on device {}", bytes, situation.device)
             : formatted("cannot allocate {} of {} memory", bytes, name_of(situation.kind));
}

std::string_view place_text(MemoryKind kind) {
  constexpr std::array<std::string_view, kMemoryKinds.size()> kPlaces = {
      "the device", "the host", "the device with the host"};
  return kPlaces.at(static_cast<std::size_t>(kind));
}

}  // namespace warmpool::diagnosis
