#pragma once

#include <cstddef>
#include <cstdint>

namespace warmpool {

using Bytes = std::size_t;

inline constexpr Bytes kKiB = Bytes{1} << 10;
inline constexpr Bytes kMiB = Bytes{1} << 20;
inline constexpr Bytes kGiB = Bytes{1} << 30;

// Every block's address and size is a multiple of this.
inline constexpr unsigned kUnitBits = 9;
inline constexpr Bytes kUnit = Bytes{1} << kUnitBits;

// `step` is a power of two.
constexpr Bytes round_down(Bytes bytes, Bytes step) { return bytes & ~(step - 1); }
constexpr Bytes round_up(Bytes bytes, Bytes step) { return round_down(bytes + step - 1, step); }

// What is left of `have` after `spent`, or zero.
constexpr Bytes left_of(Bytes have, Bytes spent) { return have > spent ? have - spent : 0; }

// A device address.
enum class Address : std::uint64_t { null = 0 };

constexpr std::uint64_t number(Address address) { return static_cast<std::uint64_t>(address); }
constexpr Address operator+(Address address, Bytes bytes) {
  return Address{number(address) + bytes};
}
constexpr Address operator-(Address address, Bytes bytes) {
  return Address{number(address) - bytes};
}
constexpr Bytes operator-(Address high, Address low) { return number(high) - number(low); }
constexpr Address round_down(Address at, Bytes step) {
  return Address{round_down(number(at), step)};
}
constexpr Address round_up(Address at, Bytes step) { return Address{round_up(number(at), step)}; }

inline Address address_of(const void* pointer) {
  return Address{reinterpret_cast<std::uintptr_t>(pointer)};
}
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(number(address)); }

// A run of addresses. An empty one stands for "none".
struct Extent {
  Address begin = Address::null;
  Bytes size = 0;

  static constexpr Extent between(Address low, Address high) {
    return high > low ? Extent{low, high - low} : Extent{};
  }

  [[nodiscard]] constexpr Address end() const { return begin + size; }
  [[nodiscard]] constexpr bool contains(Address at) const { return at >= begin && at < end(); }

  // `inner` shrinks the extent to multiples of `step`, and `outer` widens it to them.
  [[nodiscard]] constexpr Extent inner(Bytes step) const {
    return between(round_up(begin, step), round_down(end(), step));
  }
  [[nodiscard]] constexpr Extent outer(Bytes step) const {
    return between(round_down(begin, step), round_up(end(), step));
  }

  [[nodiscard]] constexpr Extent overlap(Extent other) const {
    return between(begin > other.begin ? begin : other.begin,
                   end() < other.end() ? end() : other.end());
  }

  constexpr explicit operator bool() const { return size != 0; }
  constexpr bool operator==(const Extent&) const = default;
};

}  // namespace warmpool
