// The exceptions that activo throws, or ends a future with.
#pragma once

#include <stdexcept>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// The base of all of activo's exceptions. A bad argument is a std::invalid_argument instead.
class ACTIVO_DETAIL_SHARED Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The work was cancelled. A method or a step throws it to end as cancelled.
class ACTIVO_DETAIL_SHARED Cancelled : public Error {
 public:
  using Error::Error;
  Cancelled() : Error("activo: the work was cancelled") {}
};

/// The deadline passed before the work could start, or the work outlasted Future::within().
class ACTIVO_DETAIL_SHARED Timeout : public Error {
 public:
  using Error::Error;
  Timeout() : Error("activo: the deadline passed before the work could start") {}
};

/// The wait could never end. The text names the objects involved.
class ACTIVO_DETAIL_SHARED Deadlock : public Error {
 public:
  using Error::Error;
  Deadlock() : Error("activo: this wait could never end") {}
};

/// The queue is at its capacity.
class ACTIVO_DETAIL_SHARED QueueFull : public Error {
 public:
  using Error::Error;
  QueueFull() : Error("activo: the queue is full") {}
};

/// The scheduler or the object has been shut down, or the object of a weak proxy is gone.
class ACTIVO_DETAIL_SHARED Stopped : public Error {
 public:
  using Error::Error;
  Stopped() : Error("activo: the scheduler has been shut down") {}
};

/// The promise was destroyed before it was given a value or an error.
class ACTIVO_DETAIL_SHARED BrokenPromise : public Error {
 public:
  using Error::Error;
  BrokenPromise() : Error("activo::Promise: destroyed without a value or an error") {}
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
