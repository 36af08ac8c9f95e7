#include "sim/machine/shared_bytes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "base/text.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {
namespace {

constexpr std::uint64_t kMagic = 0x6d69'732d'6d72'6177;

// A multiple of every host's page size.
constexpr std::size_t kLabelBytes = std::size_t{64} << 10;

// Unlike dup, reopening gives the descriptor its own file position, which then says where a run
// begins.
int reopen(const std::string& process, int descriptor) {
  const std::string path = formatted("/proc/{}/fd/{}", process, descriptor);
  return ::open(path.c_str(), O_RDWR | O_CLOEXEC);
}

}  // namespace

struct SharedBytes::File {
  explicit File(int opened) : descriptor(opened) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor >= 0) close(descriptor);
  }

  const int descriptor;
  std::uint64_t size = 0;
};

std::unique_ptr<SharedBytes> SharedBytes::create(std::size_t bytes, int physical_device) {
  static auto* const current = new std::weak_ptr<File>;
  std::shared_ptr<File> file = current->lock();
  if (!file) file = std::make_shared<File>(memfd_create("warmpool-sim", MFD_CLOEXEC));
  require(file->descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  *current = file;

  const std::uint64_t offset = file->size;
  const Label label{kMagic, {getpid(), file->descriptor, offset, new_id()}, bytes, physical_device};
  file->size += kLabelBytes + round_up(bytes, kLabelBytes);
  require(ftruncate(file->descriptor, static_cast<off_t>(file->size)) == 0 &&
              pwrite(file->descriptor, &label, sizeof label, static_cast<off_t>(offset)) > 0,
          CUDA_ERROR_OPERATING_SYSTEM);
  auto created = std::make_unique<SharedBytes>(file->descriptor, offset);
  created->file_ = std::move(file);
  return created;
}

std::unique_ptr<SharedBytes> SharedBytes::open(int descriptor) {
  const off_t offset = lseek(descriptor, 0, SEEK_CUR);
  require(offset >= 0);
  return std::make_unique<SharedBytes>(descriptor, offset);
}

std::unique_ptr<SharedBytes> SharedBytes::open(const Name& name) {
  const File file(reopen(std::to_string(name.process), name.descriptor));
  auto opened = std::make_unique<SharedBytes>(file.descriptor, name.offset);
  require(opened->name() == name);
  return opened;
}

SharedBytes::SharedBytes(int descriptor, std::uint64_t offset) {
  require(pread(descriptor, &label_, sizeof label_, static_cast<off_t>(offset)) == sizeof label_ &&
          label_.magic == kMagic);
  void* data = mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                    static_cast<off_t>(offset + kLabelBytes));
  require(data != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  data_ = static_cast<std::byte*>(data);
}

SharedBytes::~SharedBytes() { munmap(data_, size()); }

int SharedBytes::new_descriptor() const {
  require(file_ != nullptr, CUDA_ERROR_NOT_SUPPORTED);
  const int descriptor = reopen("self", file_->descriptor);
  require(descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  lseek(descriptor, static_cast<off_t>(name().offset), SEEK_SET);
  return descriptor;
}

}  // namespace warmpool::sim
