// An object as a message sees it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "activo/detail/future/context.hpp"

namespace activo::detail {

// What a message is addressed to. The count keeps only the memory of an object, not the user's
// instance in it. The instance, each weak proxy and each MessageOptions has one reference. So have
// the proxies together, once a shutdown has destroyed the instance.
class Target : public Named {
 public:
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // acq_rel, with itself: the last to let go sees what the others did.
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  // The home is the index of the work queue that all its messages go through. It shares a word with
  // a count of the messages that were sent through its inbox. So a sender learns the home and holds
  // the object there in one step, until its message is admitted.

  // Relaxed: it is only a guess until it has been read again under that queue's lock.
  std::size_t home() const noexcept { return route_.load(std::memory_order_relaxed) & home_mask; }

  // The home, unless the object is closed: then it is the index of no queue.
  std::size_t home_if_open() const noexcept {
    return route_.load(std::memory_order_relaxed) & (home_mask | closed);
  }

  // Whether its own shutdown has begun. Relaxed: it is exact under the home's lock, and
  // ObjectService::closings_ orders it for senders that take no lock.
  bool is_closed() const noexcept { return (route_.load(std::memory_order_relaxed) & closed) != 0; }
  void close() noexcept { route_.fetch_or(closed, std::memory_order_relaxed); }

  // Returns the home, to whose inbox the caller must now push one message. Relaxed: the queues'
  // locks order the admissions, and a move fails unless it has seen every count.
  std::size_t reserve_home() noexcept {
    return route_.fetch_add(one_reservation, std::memory_order_relaxed) & home_mask;
  }

  // Under the locks of both queues. It fails while a message is on its way to the old home.
  bool try_set_home(std::size_t index, std::uint32_t mail_admitted) noexcept {
    std::uint64_t route = mail_admitted * one_reservation + home_if_open();
    return route_.compare_exchange_strong(route, route - home() + index, std::memory_order_relaxed);
  }

 protected:
  explicit Target(std::size_t first_home) noexcept : route_(first_home) {}
  virtual ~Target() = default;

 private:
  static constexpr std::uint64_t home_mask = 0x7fffffff;
  static constexpr std::uint64_t closed = home_mask + 1;
  static constexpr std::uint64_t one_reservation = closed * 2;

  Atomic<std::uint64_t> route_;

  Atomic<std::uint32_t> references_{1};
};

// Finds a base class in the user's instance, for a proxy that was converted to that base. It must
// be asked on the object's turn, since only a living instance knows where its virtual bases are. A
// View is never destroyed.
struct View {
  void* (*find)(Target& object, const View* derived) noexcept;
  const View* derived;  // The view that the proxy had before, if any.
  const View* next;     // Another view with the same `find`.
};

}  // namespace activo::detail
