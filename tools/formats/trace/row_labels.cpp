#include "formats/trace/row_labels.hpp"

#include <algorithm>
#include <utility>

#include "formats/trace/columns.hpp"
#include "formats/trace/trace.hpp"

namespace warmpool {
namespace {

// One stack's id may stand beside many tags, so the file's size does not bound the labels'.
constexpr std::size_t kMostTableLabelBytes = std::size_t{256} << 20;

// A quoted cell has each of its own quotes twice.
std::string with_single_quotes(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    result += text[i];
    if (text.substr(i, 2) == "\"\"") ++i;
  }
  return result;
}

std::vector<std::string> frames_in(std::string_view stack) {
  std::vector<std::string> frames;
  for (std::size_t begin = 0; begin < stack.size();) {
    const std::size_t end = std::min(stack.find_first_of(";\r\n", begin), stack.size());
    if (end != begin) frames.push_back(with_single_quotes(stack.substr(begin, end - begin)));
    begin = end + 1;
  }
  return frames;
}

}  // namespace

RowLabels::RowLabels(TraceRows& rows)
    : rows_(rows),
      tag_(rows.column(columns::kTag)),
      stack_(rows.column(columns::kStack)),
      stack_id_(stack_ ? rows.column(columns::kStackId) : std::nullopt) {}

std::string_view RowLabels::stack() {
  if (cell(stack_id_).empty()) return cell(stack_);
  std::string& known = stack_of_id_[std::string(cell(stack_id_))];
  if (known.empty()) known = cell(stack_);
  return known;
}

std::uint32_t RowLabels::label() {
  const std::string_view tag = cell(tag_);
  const std::string_view id = cell(stack_id_);
  if (tag.empty() && id.empty() && cell(stack_).empty()) return 0;
  std::string key = std::to_string(tag.size()) + (id.empty() ? ':' : '#');
  key.append(tag).append(id.empty() ? cell(stack_) : id);
  if (const auto known = numbers_.find(key); known != numbers_.end()) return known->second;

  full_ = full_ || labels_.size() == kMaxTraceNames || bytes_ > kMostTableLabelBytes;
  if (full_) return 0;
  const std::string_view frames = stack();
  Label label{with_single_quotes(tag), frames_in(frames)};
  if (label == Label{}) return 0;
  bytes_ += key.size() + frames.size() + label.stack.size() * sizeof(std::string);
  labels_.push_back(std::move(label));
  return numbers_[std::move(key)] = static_cast<std::uint32_t>(labels_.size() - 1);
}

void RowLabels::finish(Recording& recording) {
  if (full_)
    recording.notes.emplace_back(
        "there are too many tags or stacks, so the later ones are left out");
  recording.labels = std::move(labels_);
}

}  // namespace warmpool
