// The side of a task that knows its types: the servant, its values and its futures.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "activo/detail/base/teardown.hpp"
#include "activo/detail/call/handle.hpp"
#include "activo/detail/features/task/task_core.hpp"
#include "activo/detail/seams/permits.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The future of one run. It does not keep the task alive.
template <class Result>
class Run final : public Value<Result>, public Pooled<Run<Result>> {
 public:
  Run(std::weak_ptr<TaskCore<Later<void, Result>>> task, Place where, bool interleaves) noexcept
      : task_(std::move(task)), place_(where), interleaves_(interleaves) {}

  Place place() const noexcept override { return place_; }

  bool withdraw() noexcept override {
    if (const auto task = task_.lock()) task->cancel(this);
    return false;
  }

  bool cancel_with(const std::exception_ptr& error) noexcept override {
    if (const auto task = task_.lock()) task->cancel(this, error);
    return true;
  }

  // Whatever else the run waits for, its next step will need a permit.
  void find_permits(Permits& found, Watch* watch) override {
    const Ref<Object> object = interleaves_ ? Ref<Object>{} : object_with_permits(*this);
    if (object) object->port().find_permits(*object, *this, nullptr, false, found, watch);
  }

  bool set_priority(Priority level, bool only_if_higher) override {
    const auto task = task_.lock();
    return task && task->set_priority(level, this, only_if_higher);
  }

  void describe(Obstacle& obstacle, Watch& watch) override {
    obstacle.kind = Obstacle::Kind::turn;
    if (const auto task = task_.lock()) task->describe(obstacle, watch);
  }

  // Makes this run share the value of the run `first`, which has succeeded.
  void share_value_of(Value<Result>& first) noexcept {
    original_ = Ref<Value<Result>>::share(&first);
    this->mark_taken();
  }

 private:
  Value<Result>& original() noexcept override { return original_ ? *original_ : *this; }

  void destroy_value() noexcept override {
    original_ ? static_cast<void>(original_ = {}) : Value<Result>::destroy_value();
  }

  Ref<Value<Result>> original_;
  std::weak_ptr<TaskCore<Later<void, Result>>> task_;
  Place place_;
  const bool interleaves_;
};

template <class Result, class Partial>
class TypedTask : public TaskCore<Later<void, Result>> {
  using Core = TaskCore<Later<void, Result>>;
  using Core::locked;
  using typename Core::Lock;
  using typename Core::Runs;

 public:
  using Core::meter;
  using Partials = std::vector<Stored<Partial>>;

  Partials take_partials() {
    const Lock lock = locked();
    return std::exchange(partials_, {});
  }

  using PartialHandler = std::function<void(Stored<Partial>)>;

  void on_partial(PartialHandler handler) {
    auto shared = handler ? std::make_shared<PartialHandler>(std::move(handler)) : nullptr;
    const Lock lock = locked();
    if (!is_closed_) on_partial_.swap(shared);
  }

 protected:
  TypedTask(Object& to, std::unique_ptr<Servant<Result, Partial>> servant) noexcept
      : Core(to), servant_(std::move(servant)) {}
  ~TypedTask() = default;

  bool allow_invoke() override { return servant_->allow_invoke(); }

 private:
  Ref<State> make_run() final {
    return make_ref<Run<Result>>(this->weak_from_this(), this->object->place(),
                                 this->interleaves());
  }

  bool invoke(StepEnd& end) final {
    Step<Result, Partial> step = servant_->invoke(meter());
    if (step.result_) result_.emplace(std::move(*step.result_));
    if (step.partial_) hand_on(*step.partial_);
    const StepEnd& given = step.end_;
    if (!given.done && given.delay == Clock::duration::zero() && !given.awaited && !given.error)
      return false;
    end = std::move(step.end_);
    return true;
  }

  ACTIVO_DETAIL_NOINLINE void hand_on(Stored<Partial>& partial) {
    Lock lock = locked();
    if (!on_partial_) return partials_.push_back(std::move(partial));
    const std::shared_ptr<PartialHandler> handler = on_partial_;
    lock.unlock();
    try {
      (*handler)(std::move(partial));
    } catch (...) {
      report_unseen(std::current_exception());
    }
  }

  void drop_handlers() noexcept final {
    meter().close();
    std::shared_ptr<PartialHandler> last;
    const Lock lock = locked();
    is_closed_ = true;
    last.swap(on_partial_);
  }

  void failed(const std::exception_ptr& error) noexcept final { servant_->failed(error); }
  void cancelled() noexcept final { servant_->cancelled(); }
  void drop_servant() noexcept final { servant_.reset(); }

  // Runs that resume() added while the last step was in flight share the first one's value.
  void succeed(Runs runs) noexcept final {
    const auto typed = [](const Ref<State>& run) { return static_cast<Run<Result>*>(run.get()); };
    Value<Result>* const first = typed(runs.front());
    const FutureState status = first->store([&] { return std::move(*result_); });
    result_.reset();
    for (const Ref<State>& run : runs) {
      if (run.get() == first) continue;
      if (status == FutureState::succeeded) {
        typed(run)->share_value_of(*first);
      } else if (status == FutureState::failed) {
        run->share_failure(first->failure());
      }
    }
    for (Ref<State>& run : runs) Core::end_run(std::move(run), status);
  }

  std::unique_ptr<Servant<Result, Partial>> servant_;
  std::optional<Stored<Result>> result_;

  // Under the mutex.
  Partials partials_;
  std::shared_ptr<PartialHandler> on_partial_;
  bool is_closed_ = false;
};

// `Guard` is the `when` option, bound to what it asks.
template <class Result, class Partial, class Guard>
class GuardedTask final : public TypedTask<Result, Partial> {
 public:
  GuardedTask(Object& to, std::unique_ptr<Servant<Result, Partial>> servant, Guard guard,
              const GuardKey& key)
      : TypedTask<Result, Partial>(to, std::move(servant)), guard_(std::move(guard)), key_(key) {}

 private:
  bool allow_invoke() override { return guard_() && TypedTask<Result, Partial>::allow_invoke(); }

  GuardKey guard_key() const noexcept override { return key_; }

  Guard guard_;
  GuardKey key_;
};

// What all handles of one task share. `object` is declared first, so that it outlives the task.
template <class Result, class Partial>
struct TaskOwner {
  TaskOwner() = default;
  TaskOwner(const TaskOwner&) = delete;
  TaskOwner& operator=(const TaskOwner&) = delete;
  ~TaskOwner() {
    if (task) task->abandon();
  }

  // A servant may own the handle of another task, and so on. tear_down() bounds the stack that
  // destroying such a chain needs.
  static std::shared_ptr<TaskOwner> make() {
    return {new TaskOwner, [](TaskOwner* owner) { tear_down<destroy>(*owner); }};
  }
  static void destroy(TaskOwner& owner) noexcept { delete &owner; }

  Handle object;
  std::shared_ptr<TypedTask<Result, Partial>> task;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
