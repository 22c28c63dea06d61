// An object as a message sees it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "activo/detail/future/context.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// What a message is addressed to. The reference count keeps only the memory of the object, and not
// the user's instance inside it. The instance, each weak proxy and each MessageOptions has one
// reference. Once a shutdown has destroyed the instance, the remaining proxies share one more.
class Target : public Named {
 public:
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  // Relaxed, because the caller has a reference already.
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // This acq_rel pairs with itself, so the thread that deletes sees the other threads' writes.
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  virtual Host& scheduler() const noexcept = 0;

  // An object's home is the index of the work queue that all its messages go through. The home
  // shares a word with a count of the messages that were sent to the object through an inbox. So in
  // one atomic step a sender learns the home, and keeps the object from moving until its message
  // has been admitted.

  // The load is relaxed, so the result is a guess until it is read again under that queue's lock.
  std::size_t home() const noexcept { return route_.load(std::memory_order_relaxed) & home_mask; }

  // The home, or a number that is the index of no queue if the object is closed.
  std::size_t home_if_open() const noexcept {
    return route_.load(std::memory_order_relaxed) & (home_mask | closed);
  }

  // Whether the object's own shutdown has begun. Both accesses are relaxed: the flag is set under
  // the home's lock, and ObjectService::closings_ orders it for senders that take no lock.
  bool is_closed() const noexcept { return (route_.load(std::memory_order_relaxed) & closed) != 0; }
  void close() noexcept { route_.fetch_or(closed, std::memory_order_relaxed); }

  // Returns the home, to whose inbox the caller must then push one message. This is relaxed,
  // because the queues' locks order the admissions, and try_set_home() fails while any reserved
  // message has not been admitted.
  std::size_t reserve_home() noexcept {
    return route_.fetch_add(one_reservation, std::memory_order_relaxed) & home_mask;
  }

  // Moves the object's home. The caller holds the locks of both queues. This fails while a message
  // is on its way to the old home.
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

// Finds a base class in the user's instance, for a proxy that was converted to that base. `find`
// must be called on the object's turn, since only a living instance knows where its virtual bases
// are. A View is never destroyed.
struct View {
  void* (*find)(Target& object, const View* derived) noexcept;
  const View* derived;  // The view that the proxy had before it was converted, if any.
  const View* next;     // Another view with the same `find`.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
