// Tells PyTorch's own lasting state from the program's tensors.
//
// PyTorch allocates some memory at its first use, keeps it, and shares it between all later work.
// In a region, a pause would take it from code that has nothing to do with that region. Such a
// request looks like any other, so it is known by the function of PyTorch's that it comes from.
#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>
#include <dlfcn.h>
#include <unwind.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace warmpool::python {

class LastingState {
 public:
  // Whether the calling thread is allocating such state. It reads the stack, which takes
  // microseconds, so ask only in a region.
  [[nodiscard]] static bool is_being_allocated(std::size_t bytes) {
    // Never destroyed: threads may allocate while the process exits.
    static const LastingState* const known = new LastingState;
    // An operation's results are allocated below autograd, where no lasting tensor is but a seed
    // or an offset in inference mode.
    const bool may_be_tensor =
        bytes == sizeof(std::int64_t) ||
        !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutogradFunctionality);
    Search search{known->makers_, may_be_tensor ? kFramesToTensor : kFramesToWorkspace};
    _Unwind_Backtrace(visit, &search);
    return search.is_found;
  }

 private:
  // A workspace comes straight from the allocator, and a tensor through PyTorch's dispatcher.
  static constexpr int kFramesToWorkspace = 12;
  static constexpr int kFramesToTensor = 28;

  // The functions that start at these two addresses or between them.
  struct Functions {
    std::uintptr_t first = 0;
    std::uintptr_t last = 0;
  };

  struct Search {
    const std::vector<Functions>& makers;
    int frames_left = 0;
    bool is_found = false;
  };

  // The list has the names of every release, and each release lacks some of them.
  LastingState() : library_(dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD)) {
    // The workspaces of cuBLAS and cuBLASLt, for each handle and stream.
    add("_ZN2at4cuda24getCurrentCUDABlasHandleEv");
    add("_ZN2at4cuda24getCurrentCUDABlasHandleEb");
    add("_ZN2at4cuda22getCUDABlasLtWorkspaceEv");
    add("_ZN2at4cuda22getCUDABlasLtWorkspaceEm");
    // The seed and the offset that a generator shares between all graphs.
    add("_ZN2at4cuda9CUDAGraph13capture_beginESt4pairIyyE21cudaStreamCaptureMode");
    add("_ZN2at4cuda9CUDAGraph24register_generator_stateERKNS_9GeneratorE");
    // The dropout state that cuDNN's recurrent layers share.
    add("_ZN2at6native25_cudnn_init_dropout_stateEdblSt8optionalIN3c1010ScalarTypeEES1_INS2_"
        "6LayoutEES1_INS2_6DeviceEES1_IbE");
    // Unless they are told to keep it, later releases free a workspace after each operation.
    const auto keeps_workspaces = reinterpret_cast<bool (*)()>(
        dlsym(library_, "_ZN2at4cuda33isCUDABlasWorkspaceCachingEnabledEv"));
    if (keeps_workspaces != nullptr && keeps_workspaces()) {
      add("_ZN2at4cuda37getCurrentCUDABlasHandleWithWorkspaceEv");
      // The public function jumps to one without a name, which lies before it in the same file.
      add("_ZN2at4cuda21clearCublasWorkspacesEv", "_ZN2at4cuda24getCurrentCUDABlasHandleEb");
    }
  }

  static _Unwind_Reason_Code visit(_Unwind_Context* frame, void* state) {
    Search& search = *static_cast<Search*>(state);
    const std::uintptr_t start = _Unwind_GetRegionStart(frame);
    search.is_found = std::ranges::any_of(search.makers, [&](const Functions& makers) {
      return makers.first <= start && start <= makers.last;
    });
    return search.is_found || --search.frames_left == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
  }

  void add(const char* name) { add(name, name); }

  void add(const char* first, const char* last) {
    const Functions found{reinterpret_cast<std::uintptr_t>(dlsym(library_, first)),
                          reinterpret_cast<std::uintptr_t>(dlsym(library_, last))};
    if (found.first != 0 && found.last != 0) makers_.push_back(found);
  }

  void* library_;
  std::vector<Functions> makers_;
};

}  // namespace warmpool::python
