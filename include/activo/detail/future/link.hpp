// How the end of one future reaches those that wait for it.
#pragma once

#include <cstdint>
#include <utility>

#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/ref.hpp"
#include "activo/detail/future/context.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A link tells one state, its owner, that another state, its source, has ended. The link is a
// member of its owner. It fires when `fire` is called, and is cut when it is removed without that.
struct Link {
  using Fire = void (*)(Link& link, Ref<State> source) noexcept;

  Fire fire = nullptr;
  State* owner = nullptr;
  // A handle to the source. The thread that takes the handle out fires or cuts the link.
  Atomic<State*> source{nullptr};
  Link* next = nullptr;
  Link* previous = nullptr;
  // If the source succeeds on a worker, and this is its only link and would be the next
  // continuation to run anyway, this function is called in place of `fire`, without a Deferral. It
  // must begin with State::take_directly(). Such calls must not nest without bound.
  void (*fire_directly)(Link& link, State& source, std::uint64_t change) noexcept = nullptr;
};

// A link with no owner and no source, for a thread or a shutdown that watches a state. It is no
// continuation: it fires at once and not through a Deferral, and it stops no cancel().
struct Listener : Link {
  // Whether it also fires when the state gains or loses an input.
  bool hears_changes = false;
  bool is_listed = false;  // Under the state's lock.
};

// While a Deferral exists, the continuations that become due on this thread are queued. The
// outermost Deferral runs them in its destructor, so a chain of any length needs constant stack.
class Deferral {
 public:
  Deferral() noexcept : outermost_(!std::exchange(context().deferring, true)) {}
  Deferral(const Deferral&) = delete;
  Deferral& operator=(const Deferral&) = delete;
  ~Deferral() {
    if (!outermost_) return;
    run_deferred();
    context().deferring = context().has_warned = false;
  }

  // Has the link fire as soon as it may.
  static void fire(Link& link) noexcept;

  // Runs the deferred continuations, and those that they set off.
  static void run_deferred() noexcept {
    Chain<Link> queue = std::exchange(context().deferred, {});
    while (!queue.empty()) run_first(queue);
  }

  // Runs the first continuation of `queue`, and appends those that it sets off. Context::deferred
  // must be empty. This is defined in ending.hpp.
  static void run_first(Chain<Link>& queue) noexcept;

 private:
  bool outermost_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
