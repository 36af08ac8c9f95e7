// Timed waits that do not follow the wall clock, which may be set at any time. Before 2.30 glibc
// takes the clock from the condition variable, so every one in the preload gets the monotonic
// clock.
#include <pthread.h>

#include <ctime>

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names.
extern "C" {

int __real_pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                  const timespec* deadline);

// The constructor of std::condition_variable, whose only member is the pthread_cond_t.
void __wrap__ZNSt18condition_variableC1Ev(pthread_cond_t* condition) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(condition, &attributes);
  pthread_condattr_destroy(&attributes);
}

int __wrap_pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                  clockid_t clock, const timespec* deadline) {
  if (clock == CLOCK_MONOTONIC) return __real_pthread_cond_timedwait(condition, mutex, deadline);
  constexpr long kSecond = 1'000'000'000;
  timespec now{};
  timespec steady{};
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_MONOTONIC, &steady);
  const long nanoseconds = steady.tv_nsec + deadline->tv_nsec - now.tv_nsec + kSecond;
  steady.tv_sec += deadline->tv_sec - now.tv_sec - 1 + nanoseconds / kSecond;
  steady.tv_nsec = nanoseconds % kSecond;
  return __real_pthread_cond_timedwait(condition, mutex, &steady);
}

// libstdc++ calls this for every timed wait if it was built for a glibc before 2.30.
int __wrap_pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                  const timespec* deadline) {
  return __wrap_pthread_cond_clockwait(condition, mutex, CLOCK_REALTIME, deadline);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
