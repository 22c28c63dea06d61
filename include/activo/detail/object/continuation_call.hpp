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

#include "activo/detail/message/call.hpp"
#include "activo/detail/object/instance.hpp"
#include "activo/detail/object/make_options.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class WeakHandle;

// The callable of such a call. `F` takes the object and the source.
template <class T, class V, class R, class F>
struct BoundToValue {
  BoundToValue(F&& callable, Ref<State>& arriving) : fn(std::move(callable)), source(arriving) {}

  R operator()(T& object) {
    value = std::move(source);
    return static_cast<R>(fn(object, static_cast<Value<V>&>(*value)));
  }

  F fn;
  Ref<State>& source;
  Ref<State> value;  // Keeps the source's value alive for as long as the callable.
};

// `AnyHandle` is what a proxy or a weak proxy holds.
template <class AnyHandle, RunsOn When, class T, class V, class R, class F>
class ContinuationCall final : public BasicCall<InstanceOf<T>, R, BoundToValue<T, V, R, F>>,
                               public Pooled<ContinuationCall<AnyHandle, When, T, V, R, F>> {
  using Base = BasicCall<InstanceOf<T>, R, BoundToValue<T, V, R, F>>;

 public:
  ContinuationCall(const AnyHandle& target, std::unique_ptr<MessageOptions> options, F&& fn)
      : Base(State::Hold::one, std::move(fn), source_), target_(target) {
    if (options) {
      this->address(std::move(options), Priority::normal);
    } else if (target.get()) {
      this->address(*target.get(), Priority::normal);
    }
    if (target.get()) this->port = &target.get()->host();
  }

  static auto make(const AnyHandle& target, Ref<State> source, F fn) {
    std::unique_ptr<MessageOptions> options{target.get() && target.needs_options()
                                                ? new_plain_options(*target.get(), target.view())
                                                : nullptr};
    auto call = make_ref<ContinuationCall>(target, std::move(options), std::move(fn));
    call->follow_from_start(call->link_, std::move(source), &on_source);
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
    return this->port && Base::set_priority(level, only_if_higher);
  }

  void dispose() noexcept override {
    source_ = {};
    Base::dispose();
  }

 private:
  static constexpr bool is_weak = std::is_same_v<AnyHandle, WeakHandle>;
  static constexpr std::int64_t taken = (std::numeric_limits<std::int64_t>::max)();

  static void on_source(Link& link, Ref<State> source) noexcept {
    auto& self = static_cast<ContinuationCall&>(*link.owner);
    const std::int64_t level = self.unsent_priority_.exchange(taken, std::memory_order_relaxed);
    if (level == taken) return;
    const auto target = std::move(self.target_).lock();
    if (self.cancel_requested()) return self.miss(std::move(source));
    if (source->phase() !=
        (When == RunsOn::success ? FutureState::succeeded : FutureState::failed)) {
      return self.pass_on(std::move(source));
    }
    if (!target) return self.miss(std::move(source));
    if constexpr (When == RunsOn::failure) {
      self.has_failure_.store(true, std::memory_order_relaxed);
      self.announce_change();
    }
    const ActingFor acting{self.attached_by_};
    self.priority = static_cast<Priority>(level);
    self.source_ = std::move(source);
    self.hold();
    if (target.host().send(self) || self.send_as_own(target.object())) return;
    self.discard(is_weak ? nullptr : target.object().stopped_error());
  }

  // An object that is shutting down still takes the continuations that one of its own calls sets
  // off.
  ACTIVO_DETAIL_RARE bool send_as_own(Object& object) noexcept {
    if (context().place.object != &object) return false;
    const ActingFor acting{object.place()};
    return object.host().send(*this);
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
    FutureState phase{};
    if constexpr (When == RunsOn::success) {
      phase = this->copy_error(*source);
    } else {
      phase = this->store_from(static_cast<Value<V>&>(*source));
    }
    source = {};
    this->end(phase);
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
