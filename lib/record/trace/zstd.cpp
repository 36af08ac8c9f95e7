#include "record/trace/zstd.hpp"

#include <dlfcn.h>

#include <cstdint>

namespace warmpool::recorder {

// Part of zstd's stable interface since 1.4.0, declared here so that building needs no zstd.h.
struct Zstd {
  void* (*create_context)();
  std::size_t (*free_context)(void*);
  std::size_t (*set_parameter)(void*, int, int);
  std::size_t (*bound)(std::size_t);
  std::size_t (*compress)(void*, void*, std::size_t, const void*, std::size_t);
  unsigned (*is_error)(std::size_t);
};

namespace {

constexpr int kLevelParameter = 100;
constexpr int kChecksumParameter = 201;

template <typename Function>
bool find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace

const Zstd* open_zstd(const char* name) {
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  Zstd zstd{};
  if (library != nullptr && find(library, "ZSTD_createCCtx", zstd.create_context) &&
      find(library, "ZSTD_freeCCtx", zstd.free_context) &&
      find(library, "ZSTD_CCtx_setParameter", zstd.set_parameter) &&
      find(library, "ZSTD_compressBound", zstd.bound) &&
      find(library, "ZSTD_compress2", zstd.compress) &&
      find(library, "ZSTD_isError", zstd.is_error)) {
    static const Zstd kept = zstd;  // The library is never closed.
    return &kept;
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): per thread. The program must not find our error.
  return nullptr;
}

std::string stored_frame(std::string_view bytes) {
  constexpr std::size_t kWindowBytes = std::size_t{128} << 10;
  // RFC 8878: the magic number, no optional field, and that window. Raw blocks follow.
  std::string frame("\x28\xb5\x2f\xfd\x00\x38", 6);
  for (bool last = false; !last;) {
    const std::string_view part = bytes.substr(0, kWindowBytes);
    bytes.remove_prefix(part.size());
    last = bytes.empty();
    const std::size_t header = part.size() << 3U | (last ? 1U : 0U);
    for (const unsigned shift : {0U, 8U, 16U}) frame += static_cast<char>(header >> shift);
    frame += part;
  }
  return frame;
}

Compressor::~Compressor() {
  if (context_ != nullptr) zstd_->free_context(context_);
}

std::string_view Compressor::frame(std::string_view bytes) {
  if (zstd_ != nullptr && context_ == nullptr) context_ = zstd_->create_context();
  if (context_ != nullptr) {
    // Level 1 saves a fifth of the file, and costs 5 ns more for each event.
    zstd_->set_parameter(context_, kLevelParameter, -4);
    zstd_->set_parameter(context_, kChecksumParameter, 1);
    if (const std::size_t most = zstd_->bound(bytes.size()); most > frame_.size()) {
      frame_.resize(most);
    }
    const std::size_t size =
        zstd_->compress(context_, frame_.data(), frame_.size(), bytes.data(), bytes.size());
    if (zstd_->is_error(size) == 0) return {frame_.data(), size};
  }
  frame_ = stored_frame(bytes);
  return frame_;
}

}  // namespace warmpool::recorder
