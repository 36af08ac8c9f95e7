// What glibc has added or revised since 2.28, made from what it had then.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdint>

#include "preload/hook/machine.hpp"

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names.
extern "C" {

// Zero means that the process may have several threads, which is always safe.
char __wrap___libc_single_threaded = 0;

// On x86-64 and aarch64 the kernel's struct stat is the same as glibc's.
int __wrap_fstat(int descriptor, void* status) {
  return static_cast<int>(syscall(SYS_fstat, descriptor, status));
}

int __wrap_stat(const char* path, void* status) {
  return static_cast<int>(syscall(SYS_newfstatat, AT_FDCWD, path, status, 0));
}

int __wrap_lstat(const char* path, void* status) {
  return static_cast<int>(syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW));
}

int __wrap_fstat64(int descriptor, void* status) { return __wrap_fstat(descriptor, status); }

pid_t __wrap_gettid() { return static_cast<pid_t>(syscall(SYS_gettid)); }

std::uint32_t __wrap_arc4random() {
  std::uint32_t value = 0;
  while (getrandom(&value, sizeof value, 0) < 0 && errno == EINTR) {
  }
  return value;
}

// The oldest versions of these differ from the current ones only in how they report errors.
double first_pow(double base, double exponent);
double first_exp(double value);
double first_log(double value);
double first_log2(double value);
asm(".symver first_pow, pow@" WARMPOOL_FIRST_GLIBC);
asm(".symver first_exp, exp@" WARMPOOL_FIRST_GLIBC);
asm(".symver first_log, log@" WARMPOOL_FIRST_GLIBC);
asm(".symver first_log2, log2@" WARMPOOL_FIRST_GLIBC);
double __wrap_pow(double base, double exponent) { return first_pow(base, exponent); }
double __wrap_exp(double value) { return first_exp(value); }
double __wrap_log(double value) { return first_log(value); }
double __wrap_log2(double value) { return first_log2(value); }

// From 2.38 the headers rename these to versions that also read "0b".
long c99_strtol(const char* text, char** end, int base) asm("strtol");
unsigned long c99_strtoul(const char* text, char** end, int base) asm("strtoul");
int c99_vsscanf(const char* text, const char* format, va_list values) asm("__isoc99_vsscanf");

long __wrap___isoc23_strtol(const char* text, char** end, int base) {
  return c99_strtol(text, end, base);
}

long long __wrap___isoc23_strtoll(const char* text, char** end, int base) {
  return c99_strtol(text, end, base);
}

unsigned long __wrap___isoc23_strtoul(const char* text, char** end, int base) {
  return c99_strtoul(text, end, base);
}

unsigned long long __wrap___isoc23_strtoull(const char* text, char** end, int base) {
  return c99_strtoul(text, end, base);
}

int __wrap___isoc23_sscanf(const char* text, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int count = c99_vsscanf(text, format, values);
  va_end(values);
  return count;
}

#if __GLIBC_PREREQ(2, 35)
// For libgcc's unwinder, which reads only where the object's frame table is.
int __wrap__dl_find_object(void* address, dl_find_object* result) {
  struct Search {
    std::uintptr_t address;
    dl_find_object* result;
  } search{reinterpret_cast<std::uintptr_t>(address), result};
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
    const Search& wanted = *static_cast<Search*>(data);
    bool found = false;
    *wanted.result = {};
    for (int index = 0; index < object->dlpi_phnum; ++index) {
      const ElfW(Phdr)& segment = object->dlpi_phdr[index];
      const std::uintptr_t begin = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD && wanted.address - begin < segment.p_memsz) found = true;
      if (segment.p_type == PT_GNU_EH_FRAME) {
        wanted.result->dlfo_eh_frame = reinterpret_cast<void*>(begin);
      }
    }
    return found ? 1 : 0;
  };
  return dl_iterate_phdr(visit, &search) != 0 ? 0 : -1;
}
#endif

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
