#include "base/text_decoder.hpp"

#include <rapidjson/encodedstream.h>
#include <rapidjson/encodings.h>

#include <utility>

namespace warmpool {
namespace {

// NOLINTBEGIN(readability-identifier-naming): RapidJSON chooses the names of a stream's members.
struct ByteStream {
  using Ch = char;

  [[nodiscard]] const char* Peek4() const { return unread.size() >= 4 ? unread.data() : nullptr; }

  char Take() {
    if (unread.empty()) unread = source();
    if (unread.empty()) {
      ++taken_past_end;
      return '\0';
    }
    const char byte = unread.front();
    unread.remove_prefix(1);
    return byte;
  }

  TextDecoder::Source source;
  std::string_view unread;
  std::size_t taken_past_end = 0;
};

struct TextStream {
  using Ch = char;

  void Put(char byte) { text += byte; }

  std::string text;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

struct TextDecoder::Streams {
  explicit Streams(Source source) : first(source()), bytes{std::move(source), first}, units(bytes) {
    // RapidJSON has taken the mark, and one unit of the text after it.
    if (units.HasBOM()) first.remove_prefix(first.size() - bytes.unread.size() - 1);
  }

  std::string_view first;  // The first bytes, until they are handed on unconverted.
  ByteStream bytes;
  rapidjson::AutoUTFInputStream<unsigned, ByteStream> units;
  TextStream converted;
  bool failed = false;
};

TextDecoder::TextDecoder(Source source) : streams_(std::make_unique<Streams>(std::move(source))) {}

TextDecoder::TextDecoder(std::string_view bytes)
    : TextDecoder([bytes]() mutable { return std::exchange(bytes, {}); }) {}

TextDecoder::~TextDecoder() = default;

std::string_view TextDecoder::next() {
  using Transcoder = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>;
  constexpr std::size_t kPieceBytes = std::size_t{64} << 10;
  auto& [first, bytes, units, converted, failed] = *streams_;
  if (!units.HasBOM() || units.GetType() == rapidjson::kUTF8) {
    return first.empty() ? bytes.source() : std::exchange(first, {});
  }
  converted.text.clear();
  // RapidJSON reads one unit ahead, so it passes the end just as it takes the last whole unit.
  while (!failed && bytes.taken_past_end == 0 && converted.text.size() < kPieceBytes) {
    failed = !Transcoder::Transcode(units, converted) || bytes.taken_past_end % 2 != 0;
  }
  return converted.text;
}

std::string TextDecoder::rest() {
  std::string text;
  for (std::string_view piece = next(); !piece.empty(); piece = next()) text += piece;
  return text;
}

bool TextDecoder::failed() const { return streams_->failed; }

}  // namespace warmpool
