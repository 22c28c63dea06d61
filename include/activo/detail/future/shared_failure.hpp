// One failure, which all the futures along a chain carry together. Unless one of them has been
// read, the last to go reports the failure. Any thread may use it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <exception>
#include <mutex>
#include <new>
#include <string>
#include <utility>

#include "activo/detail/base/brief_mutex.hpp"
#include "activo/detail/base/ref.hpp"
#include "activo/detail/future/context.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A scheduler is in a process-wide list for as long as this object lives. A future that has ended
// does not keep its scheduler alive, so it finds that here by its address.
class ACTIVO_DETAIL_SHARED LiveHost {
 public:
  explicit LiveHost(Host& host) noexcept : host_(host) {
    const std::lock_guard lock{all().mutex};
    all().hosts.push(*this);
  }
  LiveHost(const LiveHost&) = delete;
  LiveHost& operator=(const LiveHost&) = delete;
  ~LiveHost() {
    const std::lock_guard lock{all().mutex};
    all().hosts.erase(*this);
  }

  static Ref<Host> find(const Host* address) noexcept {
    const std::lock_guard lock{all().mutex};
    const LiveHost* live = all().hosts.front();
    while (live && &live->host_ != address) live = live->next;
    return Ref<Host>::share(live ? &live->host_ : nullptr);
  }

  LiveHost* next = nullptr;
  LiveHost* previous = nullptr;

 private:
  struct All {
    BriefMutex mutex;
    List<LiveHost> hosts;
  };

  static All& all() noexcept {
    static All live;
    return live;
  }

  Host& host_;
};

// It stands in for the object whose work failed, which may be gone by the time of the report.
class SharedFailure final : private Named {
 public:
  // Returns one reference. Without memory, `error` is reported at once, and the result is a
  // std::bad_alloc.
  ACTIVO_DETAIL_RARE static SharedFailure& make(std::exception_ptr error) noexcept {
    if (auto* const made = new (std::nothrow) SharedFailure{std::move(error)}) return *made;
    report_unseen(error);  // NOLINT(bugprone-use-after-move): no constructor has run.
    alignas(SharedFailure) static std::array<char, sizeof(SharedFailure)> memory;
    static SharedFailure& lasting =
        *new (memory.data()) SharedFailure{make_error<std::bad_alloc>()};
    lasting.read();
    return lasting.pass_on();
  }

  // Returns another reference, for a later future of the chain.
  SharedFailure& pass_on() noexcept {
    references_.fetch_add(1, std::memory_order_relaxed);
    is_quiet_.store(false, std::memory_order_relaxed);
    return *this;
  }

  // This acq_rel pairs with itself. It also orders the relaxed flags before the last report().
  ACTIVO_DETAIL_RARE void release() noexcept {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    if (!is_quiet_.load(std::memory_order_relaxed)) report();
    if (Host* const blamed = host()) blamed->release();
    delete this;
  }

  const std::exception_ptr& read() noexcept {
    is_seen_.store(true, std::memory_order_relaxed);
    return error_;
  }

  // The failure is to be reported only if it passes on to another future.
  void keep_quiet() noexcept { is_quiet_.store(true, std::memory_order_relaxed); }

  // Reports the failure, unless it has been seen.
  ACTIVO_DETAIL_RARE void report() noexcept {
    if (is_seen_.exchange(true, std::memory_order_relaxed)) return;
    const bool has_name = has_name_.load(std::memory_order_acquire);
    report_to({host() ? host() : context().place.host, has_name ? this : nullptr}, error_);
  }

  // The scheduler that is to hear of the failure. The acquire pairs with the exchange in blame().
  Host* host() const noexcept { return host_.load(std::memory_order_acquire); }

  // Names the scheduler and the object that the report is for, unless there is a scheduler already.
  // The failure of a promise has none until it reaches a call.
  ACTIVO_DETAIL_RARE void blame(Place place) noexcept {
    if (is_seen_.load(std::memory_order_relaxed)) return;
    Host* none = nullptr;
    if (!place.host || !host_.compare_exchange_strong(none, place.host)) return;
    place.host->retain();
    try {
      if (!place.object) return;
      name_ = place.object->name();
      has_name_.store(true, std::memory_order_release);  // Pairs with the acquire in report().
    } catch (const std::bad_alloc&) {                    // The report can do without a name.
    }
  }

  void blame_if_alive(const Host* address) noexcept {
    if (address && !host()) blame({LiveHost::find(address).get(), nullptr});
  }

 private:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): it is stored.
  explicit SharedFailure(std::exception_ptr&& error) noexcept : error_(std::move(error)) {}
  ~SharedFailure() = default;

  std::string name() const override { return name_; }
  Phase phase() const noexcept override { return Phase::open; }

  const std::exception_ptr error_;
  std::string name_;
  Atomic<Host*> host_{nullptr};  // It has one reference.
  Atomic<std::size_t> references_{1};
  Atomic<bool> has_name_{false};
  Atomic<bool> is_seen_{false};
  Atomic<bool> is_quiet_{false};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
