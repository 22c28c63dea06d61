// Ctrl-C and SIGTERM, as a future.
#pragma once

#include <thread>

#include <activo/future.hpp>

namespace tool {

// Make a Signals before any other thread starts, so that all threads block the signals. Its own
// thread waits for them, and so hears them even when the rest of the program is stuck. It uses no
// signal handler, because g++ 12's ThreadSanitizer can lose a signal on its way to a handler.
class Signals {
 public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  // The future ends with the number of the first signal, or with zero when this object is
  // destroyed. A second signal kills the program, but only after a second's grace, because some
  // programs send their signal twice.
  activo::Future<int> stop() const { return stop_.future(); }

  // The number of the first signal, or zero if none has come.
  int received() const { return stop().ready() ? stop().get() : 0; }

 private:
  void watch() const;

  activo::Promise<int> stop_;
  activo::Promise<void> closing_;
  std::thread watcher_;
};

}  // namespace tool
