#include "python/native/caller.hpp"

#include <atomic>
#include <utility>

#include "python/native/gil.hpp"

namespace warmpool::python {
namespace {

namespace nb = nanobind;

// Never released, since another thread may be calling it.
constinit std::atomic<PyObject*> relief_function = nullptr;

struct UsersTag {
  explicit UsersTag(const std::string& text) : name(text), tag(text) {}
  std::string name;
  Tag tag;  // Applies the name to what C++ extensions allocate.
};

// Plain data, since tensors are still allocated and freed while a thread's objects are destroyed.
thread_local constinit UsersTag* users_tag = nullptr;

}  // namespace

void start_calling_python(nb::callable relief) { relief_function = relief.release().ptr(); }

void stop_calling_python() noexcept {
  relief_function = nullptr;
  wait_for_frame_readers();
}

bool may_call_python() noexcept { return relief_function != nullptr; }

void set_users_tag(const std::string& name) {
  delete std::exchange(users_tag, nullptr);
  if (!name.empty()) users_tag = new UsersTag(name);
}

FrameworkTag::FrameworkTag(std::string_view framework)
    : tag_(users_tag == nullptr ? Tag(framework)
                                : Tag(std::string(framework) + "/" + users_tag->name)) {}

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
