// The two things that wake a task from outside: its deadline, and a future that it waits for.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <utility>

#include "activo/detail/call/call.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Enforces a task's deadline. A Watchdog is a message that is never due, so it times out at the
// deadline wherever the task's first step is waiting. The task owns its Watchdog, and the Watchdog
// keeps the task alive while the scheduler has the message.
template <class Task>
class Watchdog final : public Timed {
 public:
  Watchdog(Object& to, Clock::time_point time) noexcept : Timed(&to, Priority::highest) {
    awaits = Awaits::deadline;
    due = never;
    facts.deadline = time;
    expires = true;
  }

  void start(std::shared_ptr<Task> task) noexcept {
    task_ = std::move(task);
    if (!object->port().send(*this, Route::is_internal)) dispose();
  }

  void stop() noexcept { withdraw_from_home(*this); }

 private:
  Ran run(Object& /*runner*/, Turn* /*turn*/) noexcept override {
    return dispose(), Ran{FutureState::pending, Ran::Then::unrun};
  }
  void expire(const Named& /*own*/) noexcept override { task_->expire_first_run(), dispose(); }
  void abort(std::exception_ptr&& /*error*/) noexcept override {}
  void dispose() noexcept override { const auto last = std::move(task_); }

  std::shared_ptr<Task> task_;
};

// Nudges a task when a future ends. The Waker itself ends when the task no longer waits.
template <class Task>
class Waker final : public Value<void>, public Pooled<Waker<Task>> {
 public:
  Waker(std::weak_ptr<Task> task, Object& object) noexcept
      : task_(std::move(task)), object_(Ref<Object>::share(&object)) {}

  static Ref<Waker> make(Ref<State> awaited, std::weak_ptr<Task> task, Object& object) {
    Ref<Waker> waker = make_ref<Waker>(std::move(task), object);
    waker->follow(waker->link_, std::move(awaited), &on_end);
    return waker;
  }

  Link* input(std::size_t index) noexcept override { return index == 0 ? &link_ : nullptr; }

  Place place() const noexcept override { return object_->place(); }

  bool is_waiting() noexcept { return static_cast<bool>(source_of(link_)); }
  void stop() noexcept {
    if (cut(link_)) end(FutureState::cancelled);
  }

 private:
  static void on_end(Link& link, Ref<State> awaited) noexcept {
    awaited = {};
    if (const auto task = static_cast<Waker&>(*link.owner).task_.lock()) task->nudge();
    link.owner->end(FutureState::succeeded);  // Last, so that no task sleeps with an ended Waker.
  }

  std::weak_ptr<Task> task_;
  const Ref<Object> object_;
  Link link_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
