// A process ends when its last thread does, as after `main` has called pthread_exit. The library's
// own threads must not stand in the way of that.
#pragma once

#include <string_view>

namespace warmpool::process {

// Every copy of the library gives its lasting threads names that begin with this. A program's own
// threads are named after its file, which has no slash.
inline constexpr std::string_view kLastingThreadPrefix = "warmpool/";

// While one of these exists, a thread watches the process, and calls exit(0) once only lasting
// threads are left.
class LastThreadWatch {
 public:
  LastThreadWatch();
  LastThreadWatch(const LastThreadWatch&) = delete;
  LastThreadWatch& operator=(const LastThreadWatch&) = delete;
  ~LastThreadWatch();
};

}  // namespace warmpool::process
