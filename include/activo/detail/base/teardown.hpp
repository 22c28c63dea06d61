// Destroys a chain of owners of any length with bounded stack.
//
// An object may own a proxy to another object, a future's value another future, and a servant
// another task. Such chains can be long, so each of these is destroyed through tear_down(). For the
// first 64 levels of nesting, that is a plain call. Below them, whatever a destructor releases is
// destroyed after that destructor has returned.
#pragma once

#include <new>
#include <utility>

#include "activo/detail/base/platform.hpp"
#include "activo/detail/base/stack.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The destructions that are in progress on one thread.
class Teardown {
 public:
  using Destroy = void (*)(void*) noexcept;

  ACTIVO_DETAIL_SHARED static Teardown& of_this_thread() noexcept {
    static thread_local Teardown current;
    return current;
  }

  void run(void* target, Destroy destroy) noexcept {
    if (depth_ == deepest) return run_in_a_loop(target, destroy);
    ++depth_;
    destroy(target);
    --depth_;
  }

 private:
  struct Step {
    void* target;
    Destroy destroy;
  };
  using Postponed = Stack<Step>;

  static constexpr unsigned deepest = 64;

  ACTIVO_DETAIL_RARE void run_in_a_loop(void* target, Destroy destroy) noexcept {
    if (postponed_) {
      try {
        postponed_->push({target, destroy});
      } catch (const std::bad_alloc&) {
        destroy(target);
      }
      return;
    }
    Postponed later;
    postponed_ = &later;
    destroy(target);
    while (!later.empty()) {
      const Postponed now = later.take_all();
      for (const Step& step : now) step.destroy(step.target);
    }
    postponed_ = nullptr;
  }

  unsigned depth_ = 0;
  Postponed* postponed_ = nullptr;  // Points into run_in_a_loop()'s frame while that runs.
};

// Calls `Destroy(target)`, now or before the outermost such call on this thread returns.
template <auto Destroy, class T>
void tear_down(T& target) noexcept {
  Teardown::of_this_thread().run(&target,
                                 [](void* erased) noexcept { Destroy(*static_cast<T*>(erased)); });
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
