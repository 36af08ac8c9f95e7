#include "python/native/caller.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "api/owner/election.hpp"
#include "base/text.hpp"
#include "python/native/gil.hpp"

namespace warmpool::python {
namespace {

namespace nb = nanobind;

constexpr int kMostFrames = 32;

// Never released, since another thread may be calling it.
constinit std::atomic<PyObject*> relief_function = nullptr;

struct UsersTag {
  explicit UsersTag(const std::string& text) : name(text), tag(text) {}
  std::string name;
  Tag tag;  // Applies the name to what C++ extensions allocate.
};

// Plain data, since tensors are still allocated and freed while a thread's objects are destroyed.
thread_local constinit UsersTag* users_tag = nullptr;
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

std::string describe_frames() {
  std::string lines;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (frame.is_valid() && !frame.is_none() && is_ours(frame)) frame = frame.attr("f_back");
  for (int count = 0; frame.is_valid() && !frame.is_none() && count < kMostFrames; ++count) {
    const nb::object code = frame.attr("f_code");
    const int line = PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()));
    lines += formatted("{} ({}:{})\n", text_of(code.attr("co_name")),
                       text_of(code.attr("co_filename")), line);
    frame = frame.attr("f_back");
  }
  return lines;
}

std::size_t write_python_stack(char* lines, std::size_t room) noexcept {
  if (!wants_python_stack || !may_call_python() || PyGILState_GetThisThreadState() == nullptr) {
    return 0;
  }
  // A garbage collection that starts in here may allocate, and must not sample again.
  wants_python_stack = false;
  try {
    const WithGil gil;
    const nb::error_scope pending;
    const std::string text = or_sleep(describe_frames);
    return text.copy(lines, room);
  } catch (const std::exception&) {
    return 0;
  }
}

}  // namespace

void start_calling_python(nb::callable relief) { relief_function = relief.release().ptr(); }
void stop_calling_python() noexcept { relief_function = nullptr; }
bool may_call_python() noexcept { return relief_function != nullptr; }

void set_users_tag(const std::string& name) {
  delete std::exchange(users_tag, nullptr);
  if (!name.empty()) users_tag = new UsersTag(name);
}

FrameworkTag::FrameworkTag(std::string_view framework)
    : tag_(users_tag == nullptr ? Tag(framework)
                                : Tag(std::string(framework) + "/" + users_tag->name)) {}

PythonStacks::PythonStacks() noexcept {
  // The source is set here and not at import, which must not elect the default pools' owner.
  static constinit std::atomic<bool> offered = false;
  if (!offered.load(std::memory_order_acquire)) {
    owner::table().set_stack_source(write_python_stack);
    offered.store(true, std::memory_order_release);
  }
  wants_python_stack = true;
}

PythonStacks::~PythonStacks() { wants_python_stack = false; }

void relieve_shortage() noexcept {
  PyObject* const relief = relief_function;
  if (relief == nullptr) return;
  const WithGil gil;
  const nb::error_scope pending;
  or_sleep([&] {
    if (!nb::steal(PyObject_CallNoArgs(relief)).is_valid()) PyErr_WriteUnraisable(relief);
  });
}

}  // namespace warmpool::python
