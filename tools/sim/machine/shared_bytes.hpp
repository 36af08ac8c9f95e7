// Host memory that several processes map, standing for device memory that they share.
//
// All that a process exports lies in one sparse memory file, so that an exported page costs it no
// descriptor, as on the real driver. Each run of bytes there follows a label that describes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace warmpool::sim {

class SharedBytes {
 public:
  // Lets another process of this user find the bytes without being sent a descriptor.
  struct Name {
    std::int32_t process = 0;
    std::int32_t descriptor = 0;
    std::uint64_t offset = 0;
    std::uint64_t id = 0;

    bool operator==(const Name&) const = default;
  };

  // All three throw Failure. New bytes are zero.
  static std::unique_ptr<SharedBytes> create(std::size_t bytes, int physical_device);
  static std::unique_ptr<SharedBytes> open(int descriptor);
  static std::unique_ptr<SharedBytes> open(const Name& name);

  // Maps the run at `offset`.
  SharedBytes(int descriptor, std::uint64_t offset);
  SharedBytes(const SharedBytes&) = delete;
  SharedBytes& operator=(const SharedBytes&) = delete;
  ~SharedBytes();

  // A descriptor for `open`, which the caller closes. Only bytes that this process created have
  // one.
  [[nodiscard]] int new_descriptor() const;

  [[nodiscard]] const Name& name() const { return label_.name; }
  [[nodiscard]] std::size_t size() const { return label_.bytes; }
  [[nodiscard]] int physical_device() const { return static_cast<int>(label_.physical_device); }
  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  struct File;
  struct Label {
    std::uint64_t magic = 0;
    Name name;
    std::uint64_t bytes = 0;
    std::int64_t physical_device = 0;
  };

  Label label_;
  std::byte* data_ = nullptr;
  std::shared_ptr<File> file_;  // Null in an importer.
};

}  // namespace warmpool::sim
