// The implementation of Scheduler::timer(). A timer is a message that is never due, and whose
// future succeeds when its deadline passes.
//
// A timer therefore ends as promptly as a time-out does, whatever the strategy and the backlog.
// Each timer has an object of its own, so that one timer's continuations do not hold up another's.
#pragma once

#include <exception>
#include <memory>
#include <utility>

#include "activo/detail/object/make_object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Timer final : public Message, public Value<void>, public Pooled<Timer> {
 public:
  Timer() noexcept : Value<void>(Hold::one) { be_attentive(); }

  static Ref<Value<void>> start(ObjectHost& host, Clock::duration span, MessageOptions::Kind kind) {
    const Handle object = EmptyObject<Timer>::make(host);
    std::unique_ptr<MessageOptions> timed{new_plain_options(object.object(), nullptr)};
    timed->kind = kind;
    // A timer of zero length, other than that of within(), waits for its turn as a call does.
    // Otherwise a loop of such timers would starve all other work.
    if (span > Clock::duration::zero() || kind == MessageOptions::Kind::limit) {
      timed->due = never;
      timed->deadline = later(host.now(), span);
      timed->expires = timed->deadline != never;
    }
    Ref<Timer> timer = make_ref<Timer>();
    timer->is_pause_ = timed->due == never;
    timer->address(std::move(timed), Priority::normal);
    if (!host.send(*timer)) {
      fail(*timer, make_error<Stopped>());
      // Only within() can see such a timer, and it may have no use for it.
      if (kind == MessageOptions::Kind::limit) timer->failure().keep_quiet();
      timer->dispose();
    }
    return timer;
  }

  Place place() const noexcept override { return object_of(*this).place(); }
  State* state() noexcept override { return this; }
  Message* message() noexcept override { return this; }

  bool is_pause() const noexcept override { return is_pause_; }
  void describe(Obstacle& obstacle, Watch& watch) override {
    object_of(*this).host().describe(*options(), obstacle, watch);
  }

  void on_followed(State& /*follower*/) noexcept override {}
  // Nobody could see the timer end, so it need not wait for its time.
  void on_forgotten() noexcept override {
    if (withdraw()) end(FutureState::cancelled);
  }

  bool withdraw() noexcept override {
    if (!claim_to_end()) return false;
    object_of(*this).host().abandon(*options());
    return true;
  }

 private:
  Ran run(Target& /*object*/) noexcept override {
    if (claim_to_end()) end(FutureState::succeeded);
    dispose();
    return {FutureState::succeeded};
  }

  void abort(std::exception_ptr error) noexcept override {
    if (claim_to_end()) end(error ? FutureState::succeeded : FutureState::cancelled);
  }

  void dispose() noexcept override { unhold(); }

  bool is_pause_ = false;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
