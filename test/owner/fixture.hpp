// Three copies of the library: the shared one that the test links, and two in plug-ins. Each test
// needs a process of its own, as ctest gives it, because an owner stays the owner.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "base/units.hpp"
#include "owner/plug_in.h"
#include "sim/fixture.hpp"
#include "warmpool/warmpool.hpp"

namespace warmpool {

class Loaded {
 public:
  explicit Loaded(const char* path) : handle_(dlopen(path, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
    calls_ = static_cast<const PlugIn*>(dlsym(handle_, "plug_in"));
  }

  const PlugIn* operator->() const noexcept { return calls_; }
  void close() const { dlclose(handle_); }

  [[nodiscard]] void* allocate(Bytes bytes) const {
    void* block = nullptr;
    EXPECT_EQ(calls_->allocate(&block, bytes), 0) << calls_->last_error();
    return block;
  }

  [[nodiscard]] unsigned long long stat(const char* name) const {
    unsigned long long value = 0;
    EXPECT_EQ(calls_->get_stat(name, &value), 0) << calls_->last_error();
    return value;
  }

 private:
  void* handle_;
  const PlugIn* calls_ = nullptr;
};

class WithPlugIns : public sim::Simulated {
 protected:
  void SetUp() override { boot({.device_bytes = 256 * kMiB}); }

  const Loaded first{WARMPOOL_FIRST_PLUG_IN};
  const Loaded second{WARMPOOL_SECOND_PLUG_IN};
};

}  // namespace warmpool
