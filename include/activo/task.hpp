// Long tasks: starting one, and the handle that watches and steers it.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "activo/detail/features/task/typed_task.hpp"
#include "activo/proxy.hpp"
#include "activo/servant.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// A copyable handle to a task, which keeps the servant and its object alive. A default-made or
/// moved-from Task throws std::logic_error when used.
///
/// Any thread may call any member, also at the same time as other threads, and so may the task's
/// own steps. A handle must not be assigned, moved from or destroyed while another thread uses that
/// same handle.
///
/// A task runs on after its last handle is gone. But the task is then cancelled if it is suspended,
/// or if its guard is closed and no proxy or message remains that could open the guard.
template <class Result, class Partial = void>
class Task {
 public:
  Task() = default;

  /// False if the handle is default-made or moved-from.
  explicit operator bool() const noexcept { return static_cast<bool>(owner_); }

  /// The future of the task's current run. Its cancel() cancels the task, and returns false.
  Future<Result> future() const { return typed(task().current()); }

  Progress progress() const { return task().meter().progress(); }

  /// `handler` runs inside each later report(), on the task's turn, and replaces the earlier
  /// handler. What the handler throws goes to the scheduler's error handler.
  void on_progress(std::function<void(detail::Later<Progress, Result>)> handler) const {
    task().meter().on_progress(std::move(handler));
  }

  /// Returns the intermediate results since the last call, in order. They pile up until taken.
  std::vector<detail::Stored<Partial>> take_partials() const { return task().take_partials(); }

  /// `handler` gets each later intermediate result on the task's turn, in place of take_partials(),
  /// and replaces the earlier handler. What the handler throws goes to the scheduler's error
  /// handler.
  template <class Handler>
  void on_partial(Handler handler) const {
    using Stored = typename detail::TypedTask<Result, Partial>::PartialHandler;
    constexpr bool fits = !std::is_void_v<Partial> && std::is_constructible_v<Stored, Handler>;
    static_assert(fits,
                  "activo: on_partial needs a Task<Result, Partial>, and a callable that takes a "
                  "Partial");
    if constexpr (fits) task().on_partial(std::move(handler));
  }

  /// Sets the priority of all later steps. Returns whether the priority changed.
  bool set_priority(Priority priority) const { return task().set_priority(priority); }

  /// No step starts after the current one. Once that step has returned, the state is `suspended`.
  void suspend() const { task().suspend(); }

  /// No step starts after the current one, and any wait is dropped. The servant's cancelled()
  /// runs, and then the future ends. If the current step returns `done`, the task succeeds.
  void cancel() const { task().cancel(); }

  /// Continues a suspended task. A cancelled or failed task continues from the servant's own state,
  /// under a new future. For a task that is running or has succeeded, this only returns the current
  /// future. After a shutdown, an unfinished task gives a future that has failed with Stopped.
  Future<Result> resume() const { return typed(task().resume()); }

  /// Has the guards asked again, after something outside has changed.
  void recheck() const { task().nudge(); }

 private:
  friend struct detail::Access;
  using Owner = detail::TaskOwner<Result, Partial>;

  explicit Task(std::shared_ptr<Owner> owner) noexcept : owner_(std::move(owner)) {}

  detail::TypedTask<Result, Partial>& task() const {
    if (!owner_) throw std::logic_error("activo::Task: the handle is empty");
    return *owner_->task;
  }

  static Future<Result> typed(detail::Ref<detail::State> run) noexcept {
    using Value = detail::Value<Result>;
    return detail::future_of(detail::Ref<Value>::adopt(static_cast<Value*>(run.leak())));
  }

  std::shared_ptr<Owner> owner_;
};

namespace detail {

// `subject()` returns what the `when` option is asked about.
template <class Result, class Partial, unsigned Kinds, class Guard, class Subject>
Task<Result, Partial> launch(const Handle& object, Options<Kinds, Guard> options, Subject subject,
                             std::unique_ptr<Servant<Result, Partial>> servant) {
  static_assert((Kinds & has_replace) == 0,
                "activo: replace is for calls, so cancel the old task yourself");
  if constexpr ((Kinds & has_priority) == 0) options.values.priority = default_priority();
  const GuardKey key = (Kinds & has_guard) != 0
                           ? GuardKey::of(options.guard, object.route().view_number)
                           : GuardKey{};
  auto guard = [asks = std::move(options.guard), subject]() mutable {
    return (Kinds & has_guard) == 0 || ask(asks, subject());
  };
  auto owner = TaskOwner<Result, Partial>::make();
  auto task = std::make_shared<GuardedTask<Result, Partial, decltype(guard)>>(
      object.object(), std::move(servant), std::move(guard), key);
  owner->object = object;
  task->begin(options.values, Kinds);
  owner->task = std::move(task);
  return Access::wrap<Task<Result, Partial>>(std::move(owner));
}

template <class T, class F, class Returns>
struct FunctionServant {
  static_assert(sizeof(F) == 0,
                "activo: a step must take (T&, activo::StepContext&), and state its return type, "
                "as in -> activo::Step<int>");

  template <class Options>
  static Task<void> start(const Handle& /*object*/, Options /*options*/, F /*step*/) {
    return {};
  }
};

template <class T, class F, class Result, class Partial>
struct FunctionServant<T, F, Step<Result, Partial>> final : Servant<Result, Partial> {
  // Finds the instance anew each time, because it may not be built yet when the task starts.
  struct Subject {
    T& operator()() const noexcept { return InstanceOf<T>::in(object, view); }
    Object& object;
    const View* view;
  };

  FunctionServant(Subject target, F function) : object(target), fn(std::move(function)) {}

  Step<Result, Partial> invoke(StepContext& step) override {
    return DirectInvoker{}(fn, object(), step);
  }

  template <class Options>
  static Task<Result, Partial> start(const Handle& handle, Options options, F step) {
    const Subject target{handle.object(), handle.route().view};
    return launch<Result, Partial>(handle, std::move(options), target,
                                   std::make_unique<FunctionServant>(target, std::move(step)));
  }

  Subject object;
  F fn;
};

template <class T, class F>
std::invoke_result_t<F&, T&, StepContext&> step_result(int);
template <class T, class F>
void step_result(...);

template <class T, class F>
struct StepFunction {
  template <class Options>
  static auto start(const Handle& handle, Options options, F step) {
    return FunctionServant<T, F, decltype(step_result<T, F>(0))>::start(handle, std::move(options),
                                                                        std::move(step));
  }
};

template <class Result, class Partial, class S, class Options>
Task<Result, Partial> start_servant(const Servant<Result, Partial>* /*deduces*/, Port& port,
                                    Options options, std::unique_ptr<S> servant) {
  if (!servant) throw std::invalid_argument("activo::start: the servant is null");
  const auto subject = [&asked = *servant]() -> const S& { return asked; };
  return launch<Result, Partial>(EmptyObject<S>::make(port), std::move(options), subject,
                                 std::move(servant));
}

}  // namespace detail

/// Runs `servant` step by step, and returns its Task. The options apply to each step, except that
/// `after`, `timeout` and `deadline` apply to the first. A `when` guard is asked about the servant.
template <unsigned Kinds, class Guard, class S>
auto start(Scheduler& scheduler, detail::Options<Kinds, Guard> options,
           std::unique_ptr<S> servant) {
  return detail::start_servant(static_cast<const S*>(nullptr), *detail::Access::inside(scheduler),
                               std::move(options), std::move(servant));
}

template <class S>
auto start(Scheduler& scheduler, std::unique_ptr<S> servant) {
  return start(scheduler, with(), std::move(servant));
}

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
