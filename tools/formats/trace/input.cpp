#include "formats/trace/input.hpp"

#include <zstd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <new>
#include <system_error>

#include "base/text.hpp"
#include "base/text_decoder.hpp"
#include "formats/trace/fault.hpp"
#include "formats/trace/torch_snapshot.hpp"
#include "formats/trace/trace.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{1} << 17;

void check_size(std::uintmax_t bytes) {
  if (bytes > kMaxTraceFileBytes) {
    throw TraceFault{
        0, formatted("it holds more than the limit of {} GiB; use the first part of the trace",
                     kMaxTraceFileBytes >> 30U)};
  }
}

[[noreturn]] void throw_errno(const char* action) {
  const std::error_code error(errno, std::generic_category());
  throw TraceFault{0, action + error.message()};
}

class FileInput final : public TraceInput {
 public:
  explicit FileInput(const std::filesystem::path& path) : file_(std::fopen(path.c_str(), "rbe")) {
    if (!file_) throw_errno("cannot open it: ");
    std::error_code error;
    if (std::filesystem::is_directory(path, error)) {
      throw TraceFault{0, "it is a directory, not a trace file"};
    }
    // A pipe has no size, so it is checked as it is read.
    if (const auto size = std::filesystem::file_size(path, error); !error) size_ = size;
    check_size(size_);
  }

  [[nodiscard]] double done() const override {
    return size_ == 0 ? 0 : static_cast<double>(read_) / static_cast<double>(size_);
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::size_t produce(std::span<char> room) override {
    const std::size_t count = std::fread(room.data(), 1, room.size(), file_.get());
    if (std::ferror(file_.get()) != 0) throw_errno("cannot read it: ");
    read_ += count;
    return count;
  }

  std::unique_ptr<std::FILE, Close> file_;
  std::uintmax_t size_ = 0;
  std::uintmax_t read_ = 0;
};

class ZstdInput final : public TraceInput {
 public:
  explicit ZstdInput(std::unique_ptr<TraceInput> source) : source_(std::move(source)) {
    if (!context_) throw std::bad_alloc();
    const std::string_view start = source_->peek(32);
    const auto declared = ZSTD_getFrameContentSize(start.data(), start.size());
    if (declared != ZSTD_CONTENTSIZE_UNKNOWN && declared != ZSTD_CONTENTSIZE_ERROR) {
      check_size(declared);
    }
  }

  [[nodiscard]] double done() const override { return source_->done(); }

 private:
  std::size_t produce(std::span<char> room) override {
    ZSTD_outBuffer output{room.data(), room.size(), 0};
    while (output.pos == 0) {
      const std::string_view bytes = source_->peek(1);
      if (bytes.empty() && !inside_frame_) {
        set_defect(source_->defect());
        return 0;
      }
      ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
      const std::size_t pending = ZSTD_decompressStream(context_.get(), &output, &input);
      if (ZSTD_isError(pending) != 0) {
        set_defect({std::string("cannot decompress it: ") + ZSTD_getErrorName(pending)});
        return 0;
      }
      source_->consume(input.pos);
      inside_frame_ = pending != 0;
      if (bytes.empty() && inside_frame_ && output.pos == 0) {
        set_defect({"the zstd data is truncated; copy or compress it again", true});
        return 0;
      }
    }
    return output.pos;
  }

  std::unique_ptr<TraceInput> source_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), &ZSTD_freeDCtx};
  bool inside_frame_ = false;
};

class DecodedInput final : public TraceInput {
 public:
  explicit DecodedInput(std::unique_ptr<TraceInput> source)
      : source_(std::move(source)), decoder_([this] { return next_bytes(); }) {}

  [[nodiscard]] double done() const override { return source_->done(); }

 private:
  std::string_view next_bytes() {
    const std::string_view bytes = source_->peek(4);
    source_->consume(bytes.size());
    return bytes;
  }

  std::size_t produce(std::span<char> room) override {
    if (decoded_.empty()) decoded_ = decoder_.next();
    if (decoded_.empty()) {
      constexpr const char* kInvalid =
          "the text is not valid in the encoding that its byte-order mark names";
      const bool invalid = decoder_.failed() && source_->defect().cause.empty();
      set_defect(invalid ? Defect{kInvalid} : source_->defect());
    }
    const std::size_t count = decoded_.copy(room.data(), room.size());
    decoded_.remove_prefix(count);
    return count;
  }

  std::unique_ptr<TraceInput> source_;
  TextDecoder decoder_;
  std::string_view decoded_;  // What the decoder has given and `produce` has not passed on.
};

bool is_zstd(std::string_view bytes) {
  // The second form is a skippable frame, which pzstd writes first.
  return bytes.starts_with("\x28\xb5\x2f\xfd") ||
         (bytes.size() >= 4 && (bytes[0] & 0xf0) == 0x50 && bytes.substr(1, 3) == "\x2a\x4d\x18");
}

}  // namespace

void TraceInput::refill(std::size_t least) {
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  if (buffer_.size() < least + kChunkBytes) buffer_.resize(least + kChunkBytes);
  while (end_ < least && !ended_) {
    const std::size_t count = produce(std::span(buffer_).subspan(end_));
    end_ += count;
    ended_ = count == 0;
    check_size(produced_ += count);
  }
}

std::unique_ptr<TraceInput> open_trace(const std::filesystem::path& path) {
  std::unique_ptr<TraceInput> input = std::make_unique<FileInput>(path);
  // There are two layers if someone has compressed a recorded trace again.
  for (int layer = 0; layer < 2 && is_zstd(input->peek(4)); ++layer) {
    input = std::make_unique<ZstdInput>(std::move(input));
  }
  const std::string_view start = input->peek(4);
  if (start.starts_with("\x1f\x8b") || start.starts_with("PK\x03\x04")) {
    throw TraceFault{0, "it is a gzip, zip or spreadsheet file; unpack it, or save it as CSV"};
  }
  return is_pickle(start) ? convert_torch_snapshot(*input) : std::move(input);
}

std::unique_ptr<TraceInput> as_utf8(std::unique_ptr<TraceInput> input) {
  return std::make_unique<DecodedInput>(std::move(input));
}

}  // namespace warmpool
