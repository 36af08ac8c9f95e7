#pragma once

#include "warmpool/warmpool.h"

// The C calls of one copy of the library. The plug-in exports this as `plug_in`, and nothing else.
struct PlugIn {
  int (*allocate)(void** block, size_t bytes);
  int (*deallocate)(void* block);
  int (*owns)(const void* pointer);
  int (*get_stat)(const char* name, unsigned long long* value);
  int (*set_limit)(size_t bytes);
  int (*on_out_of_memory)(warmpool_out_of_memory_callback callback, void* user_data);
  const char* (*last_error)(void);
  int (*push_region)(const char* name);
  int (*pop_region)(void);
  int (*pause)(const char* name, int keep_contents);
  int (*resume)(const char* name);
};
