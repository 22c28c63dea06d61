// Destroys a chain of owners of any length with bounded stack.
//
// An object may own a proxy to the next, a future's value the next future, and a servant the next
// task. Whatever destroys one of those goes through tear_down(). Near the top of a chain that is a
// plain call. Deeper down, what a destructor lets go of is destroyed after that one has returned.
#pragma once

#include <new>
#include <utility>
#include <vector>

#include "activo/detail/base/platform.hpp"

namespace activo::detail {

// One for each thread.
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
  using Postponed = std::vector<std::pair<void*, Destroy>>;

  static constexpr unsigned deepest = 64;

  ACTIVO_DETAIL_RARE void run_in_a_loop(void* target, Destroy destroy) noexcept {
    if (postponed_) {
      try {
        postponed_->emplace_back(target, destroy);
      } catch (const std::bad_alloc&) {
        destroy(target);
      }
      return;
    }
    Postponed later;
    postponed_ = &later;
    destroy(target);
    while (!later.empty()) {
      for (const auto& [next, destroy_next] : std::exchange(later, {})) destroy_next(next);
    }
    postponed_ = nullptr;
  }

  unsigned depth_ = 0;
  Postponed* postponed_ = nullptr;  // On the stack of the loop, while one runs.
};

// Calls `Destroy(target)`, now or before the outermost such call on this thread returns.
template <auto Destroy, class T>
void tear_down(T& target) noexcept {
  Teardown::of_this_thread().run(&target,
                                 [](void* erased) noexcept { Destroy(*static_cast<T*>(erased)); });
}

}  // namespace activo::detail
