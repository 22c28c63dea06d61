// News that arises under a lock, and is told outside it because that runs the user's code.
#pragma once

#include <utility>

#include "activo/detail/future/link.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Notice {
 public:
  // Tells all the notices before any continuation runs, since one may wait for another of them.
  ACTIVO_DETAIL_RARE static void tell_all(Chain<Notice> notices) noexcept {
    const Deferral deferral;
    Chain<Notice> unfinished;
    while (Notice* const notice = notices.pop()) {
      if (!notice->tell()) unfinished.push(*notice);
    }
    if (!unfinished.empty()) Deferral::run_deferred();
    while (Notice* const notice = unfinished.pop()) notice->finish();
  }

  // Returns true if that was all, and the notice may be gone. Otherwise finish() is called once the
  // continuations that this has set off have run.
  virtual bool tell() noexcept = 0;
  virtual void finish() noexcept {}

  Notice* next = nullptr;

 protected:
  ~Notice() = default;
};

// Something other than a future that a Watch can wait for, such as an object becoming idle. It
// costs nothing until it is watched. Its owner's lock guards it.
class Event {
 public:
  Event() = default;
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() {
    if (notice_) notice_->tell();
  }

  // The event has happened. The caller must tell the result, which is null if nobody watches.
  Notice* take() noexcept { return std::exchange(notice_, nullptr); }

 private:
  friend class Watch;

  Notice* notice_ = nullptr;
  State* occurrence_ = nullptr;  // The state that `notice_` ends.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
