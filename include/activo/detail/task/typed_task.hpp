// The side of a task that knows its types: the servant, its values and its futures.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "activo/detail/task/task_core.hpp"

namespace activo::detail {

// The future of one run. It does not keep the task alive.
template <class Result>
class Run final : public Value<Result>, public Pooled<Run<Result>> {
 public:
  Run(std::weak_ptr<TaskCore> task, Place where) noexcept : task_(std::move(task)), place_(where) {}

  Place place() const noexcept override { return place_; }

  bool withdraw() noexcept override {
    if (const auto task = task_.lock()) task->cancel(this);
    return false;
  }

 private:
  std::weak_ptr<TaskCore> task_;
  Place place_;
};

template <class Result, class Partial>
class TypedTask : public TaskCore {
 public:
  using Partials = std::vector<Stored<Partial>>;

  Partials take_partials() {
    const Lock lock = locked();
    return std::exchange(partials_, {});
  }

 protected:
  explicit TypedTask(std::unique_ptr<Servant<Result, Partial>> servant) noexcept
      : servant_(std::move(servant)) {}
  ~TypedTask() = default;

  bool allow_invoke() override { return servant_->allow_invoke(); }

 private:
  Ref<State> make_run() final {
    return make_ref<Run<Result>>(weak_from_this(), object_of(*this).place());
  }

  Verdict invoke() final {
    Step<Result, Partial> step = servant_->invoke(meter());
    if (step.result_) result_.emplace(std::move(*step.result_));
    if (step.partial_) {
      const Lock lock = locked();
      partials_.push_back(std::move(*step.partial_));
    }
    return std::move(step.verdict_);
  }

  void failed(const std::exception_ptr& error) noexcept final { servant_->failed(error); }
  void cancelled() noexcept final { servant_->cancelled(); }
  void drop_servant() noexcept final { servant_.reset(); }

  // Runs that resume() added while the last step was in flight share the first one's value.
  void succeed(Runs runs) noexcept final {
    const auto typed = [](const Ref<State>& run) { return static_cast<Value<Result>*>(run.get()); };
    Value<Result>* const first = typed(runs.front());
    const FutureState phase = first->store([&] { return std::move(*result_); });
    result_.reset();
    for (const Ref<State>& run : runs) {
      if (run.get() == first) continue;
      if (phase == FutureState::succeeded) {
        typed(run)->store_alias(Ref<Value<Result>>::share(first));
      } else if (phase == FutureState::failed) {
        run->store_error(first->error());
      }
    }
    for (Ref<State>& run : runs) end_run(std::move(run), phase);
  }

  std::unique_ptr<Servant<Result, Partial>> servant_;
  std::optional<Stored<Result>> result_;
  Partials partials_;  // Under the mutex.
};

// `Guard` is the `when` option, bound to what it asks.
template <class Result, class Partial, class Guard>
class GuardedTask final : public TypedTask<Result, Partial> {
 public:
  GuardedTask(std::unique_ptr<Servant<Result, Partial>> servant, Guard guard, const GuardKey& key)
      : TypedTask<Result, Partial>(std::move(servant)), guard_(std::move(guard)), key_(key) {}

 private:
  bool allow_invoke() override { return guard_() && TypedTask<Result, Partial>::allow_invoke(); }

  GuardKey guard_key() const noexcept override { return key_; }

  Guard guard_;
  GuardKey key_;
};

// What all handles of one task share. The object is let go last.
template <class Result, class Partial>
struct TaskOwner {
  TaskOwner() = default;
  TaskOwner(const TaskOwner&) = delete;
  TaskOwner& operator=(const TaskOwner&) = delete;
  ~TaskOwner() {
    if (task) task->abandon();
  }

  // A servant may own the handle of the next task, and so on.
  static std::shared_ptr<TaskOwner> make() {
    return {new TaskOwner, [](TaskOwner* owner) { tear_down<destroy>(*owner); }};
  }
  static void destroy(TaskOwner& owner) noexcept { delete &owner; }

  Handle object;
  std::shared_ptr<TypedTask<Result, Partial>> task;
};

}  // namespace activo::detail
