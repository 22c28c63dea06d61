// then(proxy, fn) and recover(proxy, fn): a call that is sent once its source has succeeded or
// failed, respectively. Any other outcome passes through.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>

#include "activo/detail/call/call.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class WeakHandle;

// The callable of such a call. `F` takes the object and the source.
template <class T, class V, class R, class F>
struct BoundToValue {
  BoundToValue(F&& callable, Ref<State>& arriving) : fn(std::move(callable)), source(arriving) {}

  R operator()(T& object) {
    Ref<State> taken = std::move(source);
    auto& given = static_cast<Value<V>&>(*taken);
    if constexpr (is_future<R>) value = std::move(taken);
    return static_cast<R>(fn(object, given));
  }

  F fn;
  Ref<State>& source;
  // A coroutine may still refer to the source's value after the callable has returned.
  std::conditional_t<is_future<R>, Ref<State>, std::monostate> value;
};

// `AnyHandle` is what a proxy or a weak proxy holds.
template <class AnyHandle, RunsOn When, class T, class V, class R, class F>
class ContinuationCall final : public BasicCall<T, BasicHead<Message>, R, BoundToValue<T, V, R, F>>,
                               public Pooled<ContinuationCall<AnyHandle, When, T, V, R, F>> {
  using Base = BasicCall<T, BasicHead<Message>, R, BoundToValue<T, V, R, F>>;

 public:
  ACTIVO_DETAIL_INLINE ContinuationCall(const AnyHandle& target, Options<0> none, F&& fn)
      : Base(target.get(), target.get() ? &target.route().host : nullptr, future_code, none,
             std::move(fn), source_),
        target_(target) {
    if constexpr (When == RunsOn::success && !is_weak) link_.fire_directly = &on_success;
  }

  ACTIVO_DETAIL_INLINE static auto make(const AnyHandle& target, Ref<Value<V>>&& source, F fn) {
    auto call = Ref<ContinuationCall>::adopt(new ContinuationCall(target, {}, std::move(fn)));
    call->follow_from_start(call->link_, *source.leak(), &on_source);
    return future_of<typename Base::Result>(std::move(call));
  }

  Link* input(std::size_t index) noexcept override {
    return index == 0 ? &link_ : Base::input(index - 1);
  }
  Link* trigger() noexcept override { return &link_; }

  // A recover needs its object only if its source fails. Until then the search for deadlocks must
  // not count on that object, or a wait for work that succeeds would throw Deadlock.
  Place place() const noexcept override {
    const bool needs_object =
        When == RunsOn::success || has_failure_.load(std::memory_order_relaxed);
    return needs_object ? Base::place() : Place{};
  }

  bool may_change_inputs() const noexcept override {
    return When == RunsOn::failure || Base::may_change_inputs();
  }

  // Until its source has ended, it waits for that and not for a permit.
  void find_permits(Permits& found, Watch* watch) override {
    if (unsent_priority_.load(std::memory_order_relaxed) == taken) Base::find_permits(found, watch);
  }

  bool is_exempt() const noexcept override { return attached_by_.object == this->object; }

  bool withdraw() noexcept override {
    if (!Base::withdraw()) return false;
    if (unsent_priority_.exchange(taken, std::memory_order_relaxed) != taken) target_ = {};
    return true;
  }

  bool set_priority(Priority level, bool only_if_higher) override {
    const auto wanted = static_cast<std::int64_t>(level);
    for (std::int64_t seen = unsent_priority_.load(std::memory_order_relaxed); seen != taken;) {
      if (only_if_higher && wanted <= seen) return false;
      if (unsent_priority_.compare_exchange_weak(seen, wanted, std::memory_order_relaxed)) {
        return seen != wanted;
      }
    }
    return Base::set_priority(level, only_if_higher);
  }

  void dispose() noexcept override {
    source_ = {};
    Base::dispose();
  }

 private:
  static constexpr bool is_weak = std::is_same_v<AnyHandle, WeakHandle>;
  static constexpr std::int64_t taken = (std::numeric_limits<std::int64_t>::max)();

  static void on_success(Link& fired, State& source, std::uint64_t change) noexcept {
    auto& self = static_cast<ContinuationCall&>(*fired.owner);
    if (!self.take_directly(fired, source, change)) return Deferral::fire(fired);
    const std::int64_t level = self.unsent_priority_.exchange(taken, std::memory_order_relaxed);
    if (level == taken) return source.release(), self.unpin();
    const auto target = std::move(self.target_).lock();
    self.priority = static_cast<Priority>(level);
    self.source_ = Ref<State>::adopt(&source);
    self.send_to(target.route());  // The link's pin becomes the scheduler's.
  }

  static void on_source(Link& fired, Ref<State> source) noexcept {
    auto& self = static_cast<ContinuationCall&>(*fired.owner);
    const std::int64_t level = self.unsent_priority_.exchange(taken, std::memory_order_relaxed);
    if (level == taken) return;
    const auto target = std::move(self.target_).lock();
    if (self.cancel_requested()) return self.miss(std::move(source));
    if (source->status() !=
        (When == RunsOn::success ? FutureState::succeeded : FutureState::failed)) {
      return self.pass_on(std::move(source));
    }
    if (!target) return self.miss(std::move(source));
    if constexpr (When == RunsOn::failure) {
      self.has_failure_.store(true, std::memory_order_relaxed);
      self.announce_change();
    }
    self.priority = static_cast<Priority>(level);
    self.source_ = std::move(source);
    self.pin();
    self.send_to(target.route());
  }

  ACTIVO_DETAIL_INLINE void send_to(Route& route) noexcept {
    if (!route.send(*this, Route::is_internal)) send_as_own(route);
  }

  // A shutdown still takes the continuations that its own calls have attached, or that one sets
  // off.
  ACTIVO_DETAIL_RARE void send_as_own(Route& route) noexcept {
    const ActingFor attached{attached_by_};
    if (route.send(*this, Route::is_internal)) return;
    if (context().place.object == this->object) {
      const ActingFor acting{this->object->place()};
      if (route.send(*this, Route::is_internal)) return;
    }
    this->discard(is_weak ? nullptr : this->object->stopped_error());
  }

  // Cancels the call, because that has been requested, or the object of the weak proxy is gone.
  void miss(Ref<State> source) noexcept {
    source = {};
    this->abort(nullptr);
  }

  // Ends with the outcome of the source, without a call on the object.
  void pass_on(Ref<State> source) noexcept {
    if (!this->claim_to_end()) return;
    this->destroy_arguments();
    FutureState status{};
    if constexpr (When == RunsOn::success) {
      status = this->copy_error(*source);
    } else {
      status = this->store_from(static_cast<Value<V>&>(*source));
    }
    source = {};
    this->end(status);
  }

  Ref<State> source_;  // Set before sending, and then used by the thread that has the message.
  AnyHandle target_;
  // The priority to send the call with. on_source() and withdraw() race to swap in `taken`, and
  // only the winner touches `target_`. The accesses are relaxed, because the word publishes
  // nothing.
  Atomic<std::int64_t> unsent_priority_{static_cast<std::int64_t>(default_priority())};
  const Place attached_by_ = calling_place();
  // The accesses are relaxed: announce_change() orders the flag for those who watch the state.
  Atomic<bool> has_failure_{false};
  Link link_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
