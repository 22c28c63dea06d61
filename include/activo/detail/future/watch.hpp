// Tells a thread or a shutdown that one of some futures has changed, so that neither has to poll.
//
// All that a wake-up needs is reached through the watched state. So it works whichever copy of
// activo ends that state, as when a plugin waits for its host.
#pragma once

#include <forward_list>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "activo/detail/future/notice.hpp"
#include "activo/detail/future/value.hpp"
#include "activo/detail/future/walk.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A watch goes off once. It is for one thread at a time, and must be destroyed with no lock held.
class Watch {
 public:
  // The part that other threads use. It lasts until the last listener has fired.
  class Bell {
   public:
    explicit Bell(std::function<void()> on_ring) noexcept : on_ring_(std::move(on_ring)) {}

    ACTIVO_DETAIL_RARE void ring() noexcept {
      if (!mark()) return;
      rung_.notify_one();
      if (on_ring_) on_ring_();
    }

   private:
    friend class Watch;

    struct Ear : Listener {
      State* state = nullptr;      // The watch has a pin on it.
      std::shared_ptr<Bell> bell;  // Set while the listener can fire.
    };

    // Returns false if the bell has rung before.
    bool mark() noexcept {
      const std::lock_guard lock{mutex_};
      return !std::exchange(has_rung_, true);
    }

    const std::function<void()> on_ring_;
    std::forward_list<Ear> ears_;
    Mutex mutex_;  // Guards `has_rung_`.
    Condition rung_;
    bool has_rung_ = false;
  };

  // `on_ring` runs on the thread that makes the change, with no lock held. It must not throw.
  explicit Watch(std::function<void()> on_ring = {})
      : bell_(std::make_shared<Bell>(std::move(on_ring))) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  ACTIVO_DETAIL_RARE ~Watch() {
    for (Bell::Ear& ear : bell_->ears_) {
      if (ear.state->unlisten(ear)) ear.bell = nullptr;
      ear.state->unpin();
    }
  }

  // The watch goes off when the state ends, and with `changes` also when its inputs change. If the
  // state has ended already, the watch counts as rung, but `on_ring` is not called.
  ACTIVO_DETAIL_RARE void add(State& state, bool changes = true) {
    Bell::Ear& ear = bell_->ears_.emplace_front();
    state.pin();
    ear.state = &state;
    ear.hears_changes = changes;
    ear.bell = bell_;
    // NOLINTNEXTLINE(performance-unnecessary-value-param): Link::Fire has it so.
    ear.fire = [](Link& link, Ref<State> /*none*/) noexcept {
      std::exchange(static_cast<Bell::Ear&>(link).bell, nullptr)->ring();
    };
    if (!state.listen(ear)) ear.bell = nullptr, go_off();
  }

  // The watch goes off when the event next happens. The caller holds the lock that guards it.
  void add(Event& event) {
    if (!event.notice_) {
      auto* const made = new Occurrence<>;
      event.notice_ = made;
      event.occurrence_ = made;
    }
    add(*event.occurrence_, false);
  }

  // Makes the watch count as rung, without a call of `on_ring`.
  void go_off() noexcept { bell_->mark(); }

  bool has_rung() const noexcept {
    const std::lock_guard lock{bell_->mutex_};
    return bell_->has_rung_;
  }

  ACTIVO_DETAIL_RARE void sleep_until(Clock::time_point limit) const {
    std::unique_lock lock{bell_->mutex_};
    const auto has_rung = [&] { return bell_->has_rung_; };
    if (limit == never) return bell_->rung_.wait(lock, has_rung);
    bell_->rung_.wait_until(lock, limit, has_rung);
  }

  const std::shared_ptr<Bell>& bell() const noexcept { return bell_; }

 private:
  ACTIVO_DETAIL_ON_USE
  struct Occurrence final : Value<void>, Notice, Pooled<Occurrence<Unused>> {
    bool tell() noexcept override {
      return Ref<State>::adopt(this)->end(FutureState::succeeded), true;
    }
  };

  const std::shared_ptr<Bell> bell_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
