#include "sim/machine/contents.hpp"

#include <algorithm>
#include <cstring>

namespace warmpool::sim {
namespace {

constexpr std::size_t kPageBytes = std::size_t{16} << 10;

// Calls visit(page number, offset in the page, bytes, bytes visited before).
template <class Visit>
void for_each_page(std::size_t offset, std::size_t bytes, Visit visit) {
  for (std::size_t done = 0; done < bytes;) {
    const std::size_t start = (offset + done) % kPageBytes;
    const std::size_t count = std::min(bytes - done, kPageBytes - start);
    visit((offset + done) / kPageBytes, start, count, done);
    done += count;
  }
}

void repeat(Pattern pattern, std::size_t start, std::size_t bytes, std::byte* target) {
  for (std::size_t i = 0; i < bytes; ++i) target[i] = pattern[(start + i) % pattern.size()];
}

}  // namespace

void Contents::read(std::size_t offset, std::size_t bytes, std::byte* target) const {
  if (shared_) {
    std::memcpy(target, shared_->data() + offset, bytes);
    return;
  }
  for_each_page(offset, bytes, [&](auto number, auto start, auto count, auto done) {
    const auto page = pages_.find(number);
    if (page == pages_.end()) {
      std::memset(target + done, 0, count);
    } else if (page->second.bytes.empty()) {
      repeat(page->second.pattern, start, count, target + done);
    } else {
      std::memcpy(target + done, page->second.bytes.data() + start, count);
    }
  });
}

void Contents::write(std::size_t offset, std::size_t bytes, const std::byte* source) {
  for_each_page(offset, bytes, [&](auto number, auto start, auto count, auto done) {
    std::memcpy(backed(number) + start, source + done, count);
  });
}

void Contents::fill(std::size_t offset, std::size_t bytes, Pattern pattern) {
  for_each_page(offset, bytes, [&](auto number, auto start, auto count, auto /*done*/) {
    if (count == kPageBytes && !shared_) {
      pages_[number] = Page{pattern, {}};
    } else {
      repeat(pattern, start, count, backed(number) + start);
    }
  });
}

void Contents::move_to(std::unique_ptr<SharedBytes> shared) {
  for (const auto& [number, page] : pages_) {
    const std::size_t offset = number * kPageBytes;
    read(offset, std::min(kPageBytes, shared->size() - offset), shared->data() + offset);
  }
  pages_.clear();
  shared_ = std::move(shared);
}

std::byte* Contents::backed(std::size_t page_number) {
  if (shared_) return shared_->data() + page_number * kPageBytes;
  Page& page = pages_[page_number];
  if (page.bytes.empty()) {
    page.bytes.resize(kPageBytes);
    if (page.pattern != Pattern{}) repeat(page.pattern, 0, kPageBytes, page.bytes.data());
  }
  return page.bytes.data();
}

}  // namespace warmpool::sim
