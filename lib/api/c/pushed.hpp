// The scopes, such as tags, that a thread has entered through the C calls.
#pragma once

#include <pthread.h>

#include <forward_list>
#include <memory>
#include <string>

#include "base/failure.hpp"

namespace warmpool {

// The innermost is first. On the heap, for the same reasons as the last error's text.
template <typename Scope>
std::forward_list<Scope>& pushed() {
  using List = std::forward_list<Scope>;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    const auto pop_all = [](void* value) {
      const std::unique_ptr<List> list(static_cast<List*>(value));
      while (!list->empty()) list->pop_front();
    };
    if (pthread_key_create(&made, pop_all) != 0)
      fail(Code::operating_system, "cannot push: the process has no thread-specific key left");
    return made;
  }();
  if (void* list = pthread_getspecific(key)) return *static_cast<List*>(list);
  auto list = std::make_unique<List>();
  if (pthread_setspecific(key, list.get()) != 0) throw std::bad_alloc();
  return *list.release();
}

template <typename Scope>
void pop_innermost(const std::string& noun) {
  std::forward_list<Scope>& list = pushed<Scope>();
  if (list.empty())
    fail(Code::invalid_value, "cannot pop a " + noun + ": this thread has pushed none");
  list.pop_front();
}

}  // namespace warmpool
