// Coroutines, where the compiler has them.
#include <memory>
#include <utility>

#include "stress/crossing/play.hpp"

#ifdef __cpp_impl_coroutine
#include <coroutine>

#include <activo/coroutine.hpp>

namespace crossing {
namespace {

// Another library's awaitable. A call on a new object resumes it. The helper may be blocked in
// sending a job, and activo cannot see a cycle through another library.
struct ResumedByACall {
  bool await_ready() const noexcept { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) const {
    make_active<Subject>(*play.scheduler).call(touch, 0L).finally(Callback{[coroutine] {
      coroutine();
    }});
  }
  void await_resume() const noexcept {}
  Play& play;
};

Future<long> await_timers(Play& play, Subject& subject, std::shared_ptr<Witness> witness) {
  co_await play.scheduler->timer(moment);
  subject.touch();
  co_await play.scheduler->timer(Clock::duration::zero());
  subject.touch();
  co_return witness->job.number;
}

Future<long> await_the_signal(Play& play, Subject& subject, std::shared_ptr<Witness> witness) {
  co_await play.signal;
  subject.touch();
  co_return witness->job.number;
}

Future<long> await_another_library(Play& play, Subject& subject, std::shared_ptr<Witness> witness) {
  co_await ResumedByACall{play};
  subject.touch();
  co_return witness->job.number;
}

Future<long> await_calls(Play& play, Subject& subject, std::shared_ptr<Witness> witness) {
  witness->job.halves.add();
  co_await play.call_elsewhere();
  subject.touch();
  co_await play.helper.call(touch, 0L);
  witness->job.halves.add();
  co_return witness->job.number;
}

// No other call may get the instance of a pool meanwhile.
Future<long> await_behind_a_shield(Play& play, Subject& subject, std::shared_ptr<Witness> witness) {
  const long served = subject.served;
  co_await this_call::scheduler().timer(Clock::duration::zero()).shielded();
  expect(!play.has(trait::pool) || subject.served == served, "a coroutine keeps its instance");
  co_return witness->job.number;
}

Future<long> await_own_object(Play& play, Subject& subject, std::shared_ptr<Witness> witness) {
  co_await play.helper.call(touch, 0L);
  try {
    co_await send_inner_call(*witness);
  } catch (...) {
    check_inner_failure(*witness, std::current_exception());
  }
  subject.touch();
  co_return witness->job.number;
}

// Whatever cancels its first wait, the second runs, unless a shutdown cancels all.
Future<long> clean_up_after_a_cancel(Play& play, Subject& subject,
                                     std::shared_ptr<Witness> witness) {
  try {
    co_await play.signal;
  } catch (const Cancelled&) {
    expect(this_call::cancellation_requested(), "a coroutine knows that it has been cancelled");
  }
  subject.touch();
  witness->job.clean_ups.add();
  co_await play.call_elsewhere().shielded();
  witness->job.clean_ups.add(-1);
  subject.touch();
  co_return witness->job.number;
}

template <Future<long> (*Method)(Play&, Subject&, std::shared_ptr<Witness>)>
void as_coroutines(Recipe& recipe) {
  recipe.returned = Method;
  if (Method == await_own_object) prepare_inner_calls(recipe);
  if (Method == await_calls || Method == clean_up_after_a_cancel)
    recipe.set_up.add([](Play& play) { play.set_up_elsewhere(); });
  recipe.prepare.add([](Play&, Job& job) {
    if (Method == await_timers) job.lose_in_drain();
    // From a timer or a call that it starts too late.
    (Method == await_timers ? job.may_in_shutdown : job.may_when_cancelling) |= outcome::stopped;
  });
}

Future<long> await_the_source(Link& link) {
  const Counted held;
  try {
    co_await link.source;
  } catch (...) {
    read_and_throw_again(std::current_exception());
  }
  co_return link.run();
}

void follow_with_a_coroutine(Recipe& recipe) {
  recipe.links.add([](Play& play, Link& link) {
    link.when = Link::Runs::on_success;
    // A coroutine that a call starts belongs to that call's object.
    if (play.has(trait::origin)) link.may_in_shutdown = outcome::cancelled;
    link.result = await_the_source(link);
  });
}

}  // namespace

Features coroutine_features() {
  using namespace trait;
  return {
      {"coroutine that awaits timers", returns_future, returns_future, as_coroutines<await_timers>},
      // The signal comes only once all is sent, and a call in flight may keep others from starting.
      {"coroutine that awaits a shared future", returns_future, returns_future | blocks_sender,
       as_coroutines<await_the_signal>},
      {"coroutine that awaits another library", returns_future, returns_future,
       as_coroutines<await_another_library>},
      {"coroutine that awaits calls", returns_future, returns_future, as_coroutines<await_calls>},
      {"coroutine that awaits a shield", returns_future, returns_future,
       as_coroutines<await_behind_a_shield>},
      {"coroutine that awaits its own object", returns_future | calls_itself, returns_future,
       as_coroutines<await_own_object>},
      {"coroutine that cleans up", returns_future, returns_future | blocks_sender,
       as_coroutines<clean_up_after_a_cancel>},
      {"coroutine that awaits the job", holds_up, 0, follow_with_a_coroutine},
  };
}

}  // namespace crossing

#else

crossing::Features crossing::coroutine_features() { return {}; }

#endif
