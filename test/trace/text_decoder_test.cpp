#include "base/text_decoder.hpp"

#include <gtest/gtest.h>

#include <string>
#include <utility>

namespace warmpool {
namespace {

std::string bytes_of(std::u16string_view units, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : units) {
    const auto high = static_cast<char>(unit >> 8U);
    const auto low = static_cast<char>(unit);
    bytes += {big_endian ? high : low, big_endian ? low : high};
  }
  return bytes;
}

TEST(TextDecoder, AFileWithAMarkGivesTheSameTextWhereverItsBytesAreSplit) {
  const std::string text = "é重\U0001f600,z";
  constexpr std::u16string_view kUnits = u"\ufeffé重\U0001f600,z";
  for (const std::string& file :
       {"\ufeff" + text, bytes_of(kUnits, false), bytes_of(kUnits, true)}) {
    for (std::size_t first = 4; first <= file.size(); ++first) {
      std::string_view unread = file;
      std::size_t size = first;
      TextDecoder decoder([&] {
        const std::string_view piece = unread.substr(0, std::exchange(size, 1));
        unread.remove_prefix(piece.size());
        return piece;
      });
      EXPECT_EQ(decoder.rest(), text) << first;
      EXPECT_FALSE(decoder.failed());
    }
  }
}

TEST(TextDecoder, AFileWithoutAMarkIsTakenAsItIs) {
  for (const std::string& file :
       {std::string(), std::string("a"), std::string("caf\xe9"), bytes_of(u"op,id", false)}) {
    EXPECT_EQ(TextDecoder(file).rest(), file);
  }
}

TEST(TextDecoder, TheTextEndsAtHalfACharacter) {
  for (const std::string& file :
       {bytes_of(u"\ufeffok", false) + "a", bytes_of(u"\ufeffok\xd83d", true),
        bytes_of(u"\ufeffok\xde00 more", false)}) {
    TextDecoder decoder(file);
    EXPECT_EQ(decoder.rest(), "ok");
    EXPECT_TRUE(decoder.failed());
  }
}

}  // namespace
}  // namespace warmpool
