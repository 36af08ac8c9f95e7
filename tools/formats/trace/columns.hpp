// The names that a table's columns go by, in order of preference. They have only lower-case
// letters, since a header may also write "Stream ID" or "stream_id".
#pragma once

#include <array>
#include <string_view>

namespace warmpool::columns {

template <typename... Texts>
constexpr auto names(Texts... texts) {
  return std::array<std::string_view, sizeof...(Texts)>{texts...};
}

inline constexpr auto kOp = names("op", "operation", "action", "event");
inline constexpr auto kId =
    names("id", "blockid", "allocid", "allocationid", "pointer", "ptr", "address", "addr");
inline constexpr auto kBytes = names("bytes", "nbytes", "numbytes", "sizebytes", "size");
inline constexpr auto kStream =
    names("stream", "streamid", "cudastream", "streamhandle", "streamptr");
inline constexpr auto kDevice =
    names("device", "deviceid", "deviceindex", "dev", "gpu", "gpuid", "gpuindex");
inline constexpr auto kTag = names("tag", "label", "name", "category");
inline constexpr auto kStack = names("stack", "callstack");
inline constexpr auto kStackId = names("stackid");
inline constexpr auto kMicroseconds = names("timeus");
inline constexpr auto kAvailableBytes = names("availablebytes");

}  // namespace warmpool::columns
