// Reads allocation traces. docs/formats.md describes the formats.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <stdexcept>

#include "record/trace/recording.hpp"

namespace warmpool {

// The limits of a trace. The first holds for the file, and again after decompression.
inline constexpr std::size_t kMaxTraceFileBytes = std::size_t{1} << 30;
inline constexpr std::size_t kMaxTraceEvents = 100'000'000;
inline constexpr std::size_t kMaxTraceRowBytes = std::size_t{64} << 10;
inline constexpr std::size_t kMaxTraceNames = 1'000'000;  // Each of streams, threads and labels.
inline constexpr std::size_t kMaxTraceStackFrames = 10'000'000;  // Over all labels.
inline constexpr std::size_t kMaxTraceBlockBytes = std::size_t{1} << 48;

// what() is "FILE:LINE: cause", "FILE: block N: cause", or "FILE: cause". It is safe to print.
class TraceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Told now and then how much of the work is done, from 0 to 1.
using ProgressCallback = std::function<void(double done)>;

// Reads a recorded trace, a CSV trace or an RMM log, told apart by content. The result has at least
// one event. Throws TraceError.
Recording read_recording(const std::filesystem::path& path, const ProgressCallback& progress = {});

}  // namespace warmpool
