#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace warmpool {

// Gives each of up to `Most` keys a number and a value, for the life of the process. It uses no
// lock, since a fork could leave one held.
template <typename Value, std::size_t Most>
class Interned {
 public:
  // Returns nothing if the key is new and the table is full. `make` gives a new key's value.
  template <typename Make>
  std::optional<std::size_t> number_of(std::string_view key, Make make) {
    Entry* made = nullptr;
    for (std::size_t at = std::hash<std::string_view>()(key);; ++at) {
      std::atomic<Entry*>& cell = by_key_[at % by_key_.size()];
      Entry* entry = cell.load();
      if (entry == nullptr) {
        if (made == nullptr) made = add(key, make);
        if (made == nullptr) return std::nullopt;
        if (cell.compare_exchange_strong(entry, made)) return made->number;
      }
      if (entry->key == key) return entry->number;
    }
  }

  // `number` must come from `number_of`.
  [[nodiscard]] const std::string& key(std::size_t number) const {
    return by_number_[number].load()->key;
  }
  [[nodiscard]] Value& value(std::size_t number) { return by_number_[number].load()->value; }

  [[nodiscard]] bool empty() const noexcept { return count_.load() == 0; }

 private:
  struct Entry {
    std::string key;
    Value value;
    std::size_t number = 0;
  };

  template <typename Make>
  Entry* add(std::string_view key, Make make) {
    if (count_.load() >= Most) return nullptr;
    std::unique_ptr<Entry> entry(new Entry{std::string(key), make()});
    entry->number = count_++;
    if (entry->number >= Most) return nullptr;
    by_number_[entry->number] = entry.get();
    return entry.release();
  }

  // Sequentially consistent: an entry is whole before either table has it.
  std::atomic<std::size_t> count_ = 0;
  std::array<std::atomic<Entry*>, Most> by_number_{};
  std::array<std::atomic<Entry*>, std::bit_ceil(2 * Most)> by_key_{};
};

}  // namespace warmpool
