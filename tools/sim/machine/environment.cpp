#include "sim/machine/environment.hpp"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "settings/values.hpp"

namespace warmpool::sim {
namespace {

template <class Number>
bool parse(std::string_view text, Number& number) {
  Number parsed{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), parsed);
  if (error != std::errc{} || end != text.end() || text.front() == '-') return false;
  number = parsed;
  return true;
}

template <class Number>
void read_number(const char* name, Number& number) {
  const auto text = variable(name);
  if (text && !parse(*text, number)) {
    std::fprintf(stderr, "warmpool simulated driver: ignoring %s=%s: it must be a whole number\n",
                 name, text->c_str());
  }
}

void read_size(const char* name, std::size_t& bytes) {
  const auto text = variable(name);
  try {
    if (text) bytes = settings::parse_bytes(settings::bare(*text));
  } catch (const std::invalid_argument& error) {
    std::fprintf(stderr, "warmpool simulated driver: ignoring %s=%s: %s\n", name, text->c_str(),
                 error.what());
  }
}

}  // namespace

std::optional<std::string> variable(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr) return std::nullopt;
  return text;
}

Machine machine_from_environment() {
  Machine machine;
  read_number("WARMPOOL_SIM_DEVICES", machine.devices);
  read_size("WARMPOOL_SIM_DEVICE_BYTES", machine.device_bytes);
  read_number("WARMPOOL_SIM_DRIVER_VERSION", machine.driver_version);
  return machine;
}

std::vector<int> visible_devices(const std::optional<std::string>& list, int devices) {
  std::vector<int> visible;
  if (!list) {
    for (int index = 0; index < devices; ++index) visible.push_back(index);
    return visible;
  }
  // As in CUDA, the list ends at its first entry that names no device.
  for (std::string_view rest = *list; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(','));
    int index = 0;
    if (!parse(entry, index) || index >= devices) break;
    if (std::find(visible.begin(), visible.end(), index) != visible.end()) return {};
    visible.push_back(index);
    rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
  }
  return visible;
}

}  // namespace warmpool::sim
