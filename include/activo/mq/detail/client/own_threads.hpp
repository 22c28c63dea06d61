// Threads that run only activo's own code must take none of the program's signals. The program may
// block a signal later, to read it from a signalfd, and cannot do that for a thread of ours.
#pragma once

#if defined(__unix__) || defined(__APPLE__)
#include <pthread.h>

#include <csignal>
#include <initializer_list>

#include "activo/detail/export.hpp"
#endif

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// Returns `start()`. The threads that it starts inherit a mask that blocks signals.
template <class Start>
auto without_signals(Start start) {
#if defined(__unix__) || defined(__APPLE__)
  struct Mask {
    sigset_t before{};
    ~Mask() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } mask;
  sigset_t blocked;
  sigfillset(&blocked);
  // These signals come from the thread's own faults. If they were blocked, the program's crash
  // handler would not run.
  for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP}) {
    sigdelset(&blocked, fault);
  }
  pthread_sigmask(SIG_BLOCK, &blocked, &mask.before);
#endif
  return start();
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
