// A stack is written out only the first time that a thread stands at its positions. After that a
// sample is a walk over the frames and one look-up.
#include "python/native/python_stacks.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "api/owner/election.hpp"
#include "base/interned.hpp"
#include "base/text.hpp"
#include "python/native/caller.hpp"
#include "python/native/frame_positions.hpp"
#include "python/native/gil.hpp"
#include "record/labels.hpp"

namespace warmpool::python {
namespace {

namespace nb = nanobind;

constexpr std::size_t kMostFrames = 64;
// The positions must cover every frame that is written. They also have this package's own frames,
// and from Python 3.12 one more for each call from C.
constexpr std::size_t kMostPositions = 2 * (kMostFrames + 16);
// Several instructions of one line allocate, so there are more paths than stacks.
constexpr std::size_t kMostPaths = 5 * labels::kMostStacks;

// The machine's stack of such a thread has only the framework's code, and is slow to unwind.
constexpr std::string_view kNoFrames = "(outside Python, as in a backward pass)\n";
constexpr std::string_view kTooMany = "(other call stacks)\n";
constexpr std::size_t kNoFramesNumber = 1;
constexpr std::size_t kTooManyNumber = 2;
constexpr std::size_t kFirstNumber = 3;

struct NoValue {};

constinit Interned<NoValue, labels::kMostStacks> texts;
constinit Interned<std::size_t, kMostPaths> number_by_path;

// Sequentially consistent, as `may_call_python` is: either a reader sees the interpreter's end
// coming, or the end sees the reader.
constinit std::atomic<int> frame_readers = 0;

thread_local constinit bool wants_python_stack = false;

std::string text_of(nb::handle text) {
  // A file's name need not be UTF-8.
  const auto bytes = nb::borrow<nb::bytes>(text.attr("encode")("utf-8", "backslashreplace"));
  std::string plain(bytes.c_str(), bytes.size());
  std::ranges::replace(plain, '\n', ' ');
  return plain;
}

bool is_ours(nb::handle frame) {
  const nb::object module = frame.attr("f_globals").attr("get")("__name__");
  return nb::isinstance<nb::str>(module) && text_of(module).starts_with("warmpool.");
}

// Keeps the frames' code objects for good, so that no other code ever gets their positions.
std::string describe_frames() {
  std::string lines;
  std::size_t written = 0;
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
       frame.is_valid() && !frame.is_none() && written < kMostFrames;
       frame = frame.attr("f_back")) {
    const nb::handle code = nb::object(frame.attr("f_code")).release();
    if (written == 0 && is_ours(frame)) continue;
    const int line = PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()));
    lines += formatted("{} ({}:{})\n", text_of(code.attr("co_name")),
                       text_of(code.attr("co_filename")), line);
    ++written;
  }
  return lines;
}

std::size_t number_for_new_path() {
  // A garbage collection that starts in here may allocate, and must not sample again.
  wants_python_stack = false;
  const std::string text = [] {
    const WithGil gil;
    const nb::error_scope pending;
    return or_sleep(describe_frames);
  }();
  wants_python_stack = true;
  if (text.empty()) return kNoFramesNumber;
  const auto index = texts.number_of(text, [] { return NoValue(); });
  return index ? kFirstNumber + *index : kTooManyNumber;
}

std::size_t number_of_this_stack() {
  std::array<Position, kMostPositions> positions;
  ++frame_readers;
  PyThreadState* const thread = may_call_python() ? PyGILState_GetThisThreadState() : nullptr;
  const std::size_t count = thread != nullptr ? read_positions(*thread, positions) : 0;
  --frame_readers;
  if (count == 0) return kNoFramesNumber;
  const std::string_view path(reinterpret_cast<const char*>(positions.data()),
                              count * sizeof(Position));
  const auto index = number_by_path.number_of(path, number_for_new_path);
  return index ? number_by_path.value(*index) : kTooManyNumber;
}

std::size_t python_stack_source(char* lines, std::size_t room) noexcept {
  if (!wants_python_stack) return 0;
  try {
    const std::size_t number = number_of_this_stack();
    if (room == 0) return number;
    if (number >= kFirstNumber) return texts.key(number - kFirstNumber).copy(lines, room);
    return (number == kNoFramesNumber ? kNoFrames : kTooMany).copy(lines, room);
  } catch (const std::exception&) {
    return 0;
  }
}

}  // namespace

PythonStacks::PythonStacks() noexcept {
  // The source is set here and not at import, which must not elect the default pools' owner.
  static constinit std::atomic<bool> offered = false;
  if (!offered.load(std::memory_order_acquire)) {
    // A child does not have the threads that were reading.
    pthread_atfork(nullptr, nullptr, [] { frame_readers = 0; });
    owner::table().set_stack_source(python_stack_source);
    offered.store(true, std::memory_order_release);
  }
  wants_python_stack = true;
}

PythonStacks::~PythonStacks() { wants_python_stack = false; }

void wait_for_frame_readers() noexcept {
  if (frame_readers == 0) return;
  const WithoutGil unlocked;
  while (frame_readers != 0) std::this_thread::yield();
}

}  // namespace warmpool::python
