#include "python/native/cupy_allocator.hpp"

#include <array>
#include <memory>

#include "api/default_pools.hpp"
#include "base/text.hpp"
#include "python/native/block.hpp"
#include "python/native/caller.hpp"
#include "python/native/gil.hpp"

namespace warmpool::python {
namespace {

namespace nb = nanobind;

// What CuPy's arrays have of one device. The GIL guards it.
struct Account {
  std::size_t used = 0;
  std::optional<std::size_t> limit;  // Empty until CuPy has been asked. Zero is no limit.

  [[nodiscard]] bool has_room_for(std::size_t bytes) const {
    const std::size_t most = limit.value_or(0);
    return most == 0 || (used <= most && bytes <= most - used);
  }
};

// Not members of the allocator, since arrays may outlive it at exit.
constinit std::array<Account, kMostDevices> accounts;

Account& account_of(int device) { return accounts.at(static_cast<std::size_t>(device)); }

class Charge {
 public:
  Charge(Account& account, std::size_t bytes) noexcept : account_(account), bytes_(bytes) {
    account_.used += bytes_;
  }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { account_.used -= bytes_; }

 private:
  Account& account_;
  std::size_t bytes_;
};

// The charge comes first: allocating lets other threads run, and they must see it.
struct ArrayMemory {
  Charge charge;
  OwnedBlock block;
};

template <typename... Arguments>
nb::object call_python(nb::handle function, const Arguments&... arguments) {
  return or_sleep([&] { return function(arguments...); });
}

class CupyAllocator {
 public:
  CupyAllocator(nb::handle cuda, nb::object owns_its_handle, nb::object read_limit,
                nb::object refuse)
      : current_device_(cuda.attr("runtime").attr("getDevice")),
        current_stream_(cuda.attr("get_current_stream")),
        unowned_memory_(cuda.attr("UnownedMemory")),
        memory_pointer_(cuda.attr("MemoryPointer")),
        owns_its_handle_(std::move(owns_its_handle)),
        read_limit_(std::move(read_limit)),
        refuse_(std::move(refuse)) {}

  nb::object allocate(std::size_t bytes) {
    std::string refusal;
    try {
      return allocate_or_throw(bytes);
    } catch (const OutOfMemory& error) {
      refusal = error.what();
    }
    return call_python(refuse_, nb::bytes(refusal.data(), refusal.size()));
  }

 private:
  struct StreamFacts {
    std::uintptr_t handle = 0;
    bool is_owned = false;
  };

  nb::object allocate_or_throw(std::size_t bytes) {
    const nb::object ordinal = call_python(current_device_);
    const int device = nb::cast<int>(ordinal);
    const nb::object stream = call_python(current_stream_, ordinal);
    const StreamFacts facts = facts_of(stream);
    // CuPy's own pool counts in the same units.
    const std::size_t charged = (bytes + kUnit - 1) / kUnit * kUnit;
    require_room(device, charged);
    std::unique_ptr<ArrayMemory> memory(
        new ArrayMemory{Charge(account_of(device), charged),
                        OwnedBlock("cupy", bytes, device, false, facts.handle,
                                   facts.is_owned ? stream : nb::none(), current_stream_)});
    const std::uintptr_t address = memory->block.address();
    const nb::capsule owner(memory.release(),
                            [](void* kept) noexcept { delete static_cast<ArrayMemory*>(kept); });
    return call_python(memory_pointer_,
                       call_python(unowned_memory_, address, bytes, owner, ordinal), 0);
  }

  StreamFacts facts_of(const nb::object& stream) {
    if (last_stream_.is_valid() && last_stream_().is(stream)) return last_facts_;
    const StreamFacts facts{nb::cast<std::uintptr_t>(stream.attr("ptr")),
                            nb::cast<bool>(call_python(owns_its_handle_, stream))};
    last_stream_ = or_sleep([&] { return nb::weakref(stream); });
    last_facts_ = facts;
    return facts;
  }

  void require_room(int device, std::size_t bytes) const {
    Account& account = account_of(device);
    if (!account.limit) account.limit = nb::cast<std::size_t>(call_python(read_limit_));
    if (bytes == 0 || account.has_room_for(bytes)) return;
    relieve_shortage();
    if (account.has_room_for(bytes)) return;
    throw OutOfMemory(formatted(
        "warmpool: cannot allocate {} on device {}: CuPy's limit is {} and its arrays have {}\n"
        "  raise CUPY_GPU_MEMORY_LIMIT, or call cupy.get_default_memory_pool().set_limit",
        to_text(bytes), device, to_text(account.limit.value_or(0)), to_text(account.used)));
  }

  nb::object current_device_;
  nb::object current_stream_;
  nb::object unowned_memory_;
  nb::object memory_pointer_;
  nb::object owns_its_handle_;
  nb::object read_limit_;
  nb::object refuse_;
  nb::object last_stream_;  // A weak reference, so that the stream is destroyed when it would be.
  StreamFacts last_facts_;
};

}  // namespace

void bind_cupy_allocator(nb::module_& module) {
  nb::class_<CupyAllocator>(module, "CupyAllocator")
      .def(nb::init<nb::handle, nb::object, nb::object, nb::object>())
      .def("malloc", &CupyAllocator::allocate)
      .def_static("used_bytes", [](int device) { return account_of(device).used; })
      .def_static("set_limit",
                  [](int device, std::size_t bytes) { account_of(device).limit = bytes; });
}

}  // namespace warmpool::python
