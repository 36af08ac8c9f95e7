// A trace file's bytes, a window at a time. Everything here throws TraceFault.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace warmpool {

class TraceInput {
 public:
  // Why the bytes ended before the file did. The reader knows the line or block to name.
  struct Defect {
    std::string cause;  // Empty if the bytes have not ended early.
    bool is_cut = false;
  };

  TraceInput() = default;
  TraceInput(const TraceInput&) = delete;
  TraceInput& operator=(const TraceInput&) = delete;
  virtual ~TraceInput() = default;

  // The unread bytes at hand: `least` or more, except at the end. Valid until the next call.
  std::string_view peek(std::size_t least) {
    if (end_ - begin_ < least && !ended_) refill(least);
    return {buffer_.data() + begin_, end_ - begin_};
  }
  void consume(std::size_t bytes) { begin_ += bytes; }

  [[nodiscard]] const Defect& defect() const { return defect_; }
  // The part of the file that has been read; 0 for a pipe.
  [[nodiscard]] virtual double done() const = 0;

 protected:
  // Returns how much of `room` it has filled; 0 at the end.
  virtual std::size_t produce(std::span<char> room) = 0;
  void set_defect(Defect defect) { defect_ = std::move(defect); }

 private:
  void refill(std::size_t least);

  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t produced_ = 0;
  bool ended_ = false;
  Defect defect_;
};

// Decompresses what is compressed with zstd, and turns PyTorch's memory snapshot into CSV.
std::unique_ptr<TraceInput> open_trace(const std::filesystem::path& path);

// Passes the bytes through a TextDecoder.
std::unique_ptr<TraceInput> as_utf8(std::unique_ptr<TraceInput> input);

}  // namespace warmpool
