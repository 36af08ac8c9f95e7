// The part of UCX's interface for memory events that the tests use.
#pragma once

#include <stddef.h>

enum { kAllocationEvent = 1 << 20, kFreeEvent = 1 << 21 };

struct Event {
  void* address;
  size_t bytes;
};

typedef void (*Handler)(int type, struct Event* event, void* argument);

int ucm_set_event_handler(int types, int priority, Handler handler, void* argument);
