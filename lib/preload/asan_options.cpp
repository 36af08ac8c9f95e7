// GCC's AddressSanitizer refuses to start behind another library, in case that one replaces malloc.
// The preload does not. A program's own function of this name comes first, and so does
// ASAN_OPTIONS. NOLINTNEXTLINE(readability-identifier-naming): the sanitizer chooses this name.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
