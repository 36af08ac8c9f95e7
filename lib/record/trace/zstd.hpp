// Makes zstd frames. The library is opened at run time, so that the pool does not depend on it.
#pragma once

#include <string>
#include <string_view>

namespace warmpool::recorder {

struct Zstd;

// Null if there is no usable library of that name. It takes the dynamic loader's lock.
const Zstd* open_zstd(const char* name = "libzstd.so.1");

// A frame that holds `bytes` uncompressed.
std::string stored_frame(std::string_view bytes);

// For one thread at a time.
class Compressor {
 public:
  // Without the library, frames are stored.
  explicit Compressor(const Zstd* zstd) : zstd_(zstd) {}
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor();

  // Valid until the next call.
  std::string_view frame(std::string_view bytes);

 private:
  const Zstd* zstd_;
  void* context_ = nullptr;
  std::string frame_;
};

}  // namespace warmpool::recorder
