// Reads the project's JSON files. Each call throws std::invalid_argument, giving the cause.
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace warmpool::json {

using Value = nlohmann::json;

struct Format {
  std::string_view name;  // The value of the key "format".
  std::string_view noun;  // What messages call such a file, as in "a snapshot".
  unsigned newest_version = 0;
  std::size_t most_values = 0;
  unsigned oldest_version = 1;
};

struct Document {
  Value root;  // An object.
  unsigned version = 0;
};

struct NewerVersion : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

[[noreturn]] void reject(const std::string& reason);

// Checks the syntax, the limits and the format's name, and returns the version. Throws NewerVersion
// for a version past the newest.
unsigned check(std::string_view bytes, const Format& format);

// Checks a small file, and returns all of it. A tree takes up to 40 times the memory of its text.
Document parse(std::string_view bytes, const Format& format);

// Takes the members of one object, or the elements of one list, for which `key` is empty. An object
// or a list comes empty, and its own content then goes to the reader that `take` returns. A reader
// without `take` skips the content.
struct Reader {
  std::function<Reader(std::string_view key, const Value& value)> take{};
  std::function<void()> end{};
};

// Gives the members of a checked file to `root`, and builds no tree.
void read(std::string_view bytes, Reader root);

const Value& member(const Value& object, const char* key);

// `key` names the value in a message.
const Value& of_type(const Value& value, std::string_view key, Value::value_t type);
std::uint64_t whole_number(const Value& value, std::string_view key, std::uint64_t most);

}  // namespace warmpool::json
