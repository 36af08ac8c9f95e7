// Turns a file's bytes into UTF-8, for every reader of text. RapidJSON reads the byte-order mark
// and converts what follows it. Nothing is guessed: a file without a mark is taken as it is.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace warmpool {

class TextDecoder {
 public:
  // Returns the file's next bytes, which must stay valid until the next call, or none at the end.
  // The first call must return at least four, if the file has that many.
  using Source = std::function<std::string_view()>;

  explicit TextDecoder(Source source);
  // For a file that is in memory.
  explicit TextDecoder(std::string_view bytes);
  TextDecoder(const TextDecoder&) = delete;
  TextDecoder& operator=(const TextDecoder&) = delete;
  ~TextDecoder();

  // Returns more of the text, valid until the next call, or none at the end.
  std::string_view next();
  // Returns all of the text that `next` has not.
  std::string rest();

  // Whether the text ended early, at bytes that the encoding named by the mark does not allow.
  [[nodiscard]] bool failed() const;

 private:
  struct Streams;

  std::unique_ptr<Streams> streams_;
};

}  // namespace warmpool
