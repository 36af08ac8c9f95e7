#include "replay/verifier.hpp"

namespace warmpool::command {

void Verifier::mark(std::uint32_t block, void* address, std::size_t bytes,
                    const GpuStream* stream) {
  const std::size_t words = bytes / sizeof(Word);
  if (words == 0) return;
  // The pattern is odd, so it differs from zeroed memory, and it differs for each of 2^31 marks in
  // a row.
  const Word pattern = (2 * marks_++ + 1) * 0x9e3779b1U;
  entries_[block] = {.words = words, .pattern = pattern};
  for (Word* word : {static_cast<Word*>(address), static_cast<Word*>(address) + words - 1}) {
    if (stream == nullptr) {
      *word = pattern;
    } else {
      stream->fill(word, pattern, sizeof(Word));
    }
  }
}

void Verifier::read_back(std::uint32_t block, const void* address, const GpuStream* stream) {
  Entry& entry = entries_[block];
  const std::size_t words = entry.words;
  if (words == 0) return;
  const auto* first = static_cast<const Word*>(address);
  if (stream == nullptr) {
    entry.first = *first;
    entry.last = first[words - 1];
    return;
  }
  stream->copy_to_host(&entry.first, first, sizeof(Word));
  stream->copy_to_host(&entry.last, first + words - 1, sizeof(Word));
}

std::uint64_t Verifier::count_corrupt() {
  std::uint64_t corrupt = 0;
  for (Entry& entry : entries_) {
    if (entry.first != entry.pattern || entry.last != entry.pattern) ++corrupt;
    entry = {};
  }
  return corrupt;
}

}  // namespace warmpool::command
