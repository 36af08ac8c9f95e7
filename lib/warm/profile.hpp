// What a run needed, as a file. docs/formats.md describes the format.
#pragma once

#include <string>

#include "pool/arena/needs.hpp"
#include "pool/kinds.hpp"

namespace warmpool {

struct Profile {
  static constexpr unsigned kVersion = 2;
  static constexpr std::size_t kMostStreams = 1024;

  std::string device_name;
  Bytes device_bytes = 0;
  std::array<Needs, kKindRows> needs{};  // By `KindRow`.
  std::size_t streams = 0;
  bool copies = false;
};

// `read_profile` and `write_profile` throw Error, naming the file and the cause.
Profile read_profile(const std::string& path);
void write_profile(const std::string& path, const Profile& profile);

}  // namespace warmpool
