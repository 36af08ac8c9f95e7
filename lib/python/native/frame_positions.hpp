// Where a thread is in each of its Python frames. This is the only file that reads the
// interpreter's private structures: the public calls need the GIL and make an object for each
// frame, which takes longer than the kernel launch that the allocation is for.
#pragma once

#include <Python.h>

#if PY_VERSION_HEX >= 0x030F0000 || defined(Py_GIL_DISABLED)
#define WARMPOOL_PUBLIC_FRAMES
#include "python/native/gil.hpp"
#elif PY_VERSION_HEX >= 0x030B0000
#define Py_BUILD_CORE
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif
#undef Py_BUILD_CORE
#else
#include <frameobject.h>
#endif

#include <cstddef>
#include <cstdint>
#include <span>

namespace warmpool::python {

// Stands for one instruction of one code object, for as long as that object lives.
using Position = std::uint64_t;

inline Position position_in(const void* code, int instruction) {
  return reinterpret_cast<Position>(code) ^ static_cast<Position>(instruction) << 47;
}

// Writes the innermost positions, and returns their number. `thread` must be the calling thread,
// whose frames then cannot change, so it need not hold the GIL.
inline std::size_t read_positions(PyThreadState& thread, std::span<Position> positions) {
  std::size_t count = 0;
#if defined(WARMPOOL_PUBLIC_FRAMES)
  const WithGil gil;
  for (PyFrameObject* frame = PyThreadState_GetFrame(&thread); frame != nullptr;) {
    PyCodeObject* const code = PyFrame_GetCode(frame);
    positions[count++] = position_in(code, PyFrame_GetLasti(frame));
    Py_DECREF(code);
    PyFrameObject* const caller = count < positions.size() ? PyFrame_GetBack(frame) : nullptr;
    Py_DECREF(frame);
    frame = caller;
  }
#elif PY_VERSION_HEX >= 0x030D0000
  for (auto* frame = thread.current_frame; frame != nullptr && count < positions.size();
       frame = frame->previous) {
    positions[count++] = reinterpret_cast<Position>(frame->instr_ptr);
  }
#elif PY_VERSION_HEX >= 0x030B0000
  for (auto* frame = thread.cframe->current_frame; frame != nullptr && count < positions.size();
       frame = frame->previous) {
    positions[count++] = reinterpret_cast<Position>(frame->prev_instr);
  }
#else
  for (auto* frame = thread.frame; frame != nullptr && count < positions.size();
       frame = frame->f_back) {
    positions[count++] = position_in(frame->f_code, frame->f_lasti);
  }
#endif
  return count;
}

}  // namespace warmpool::python
