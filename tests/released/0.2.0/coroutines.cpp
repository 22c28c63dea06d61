// What 0.2.0 adds to coroutines, as its documentation describes it. It needs C++20.
#include <coroutine>
#include <thread>
#include <utility>

#include <activo/activo.hpp>
#include <activo/coroutine.hpp>

#include "core/shortcuts.hpp"

namespace released::v0_2 {
namespace {

// An awaitable of another library's, which the test resumes.
struct Foreign {
  bool await_ready() const noexcept { return false; }
  void await_suspend(std::coroutine_handle<> handle) const { *waiting = handle; }
  char await_resume() const noexcept { return 'f'; }

  std::coroutine_handle<>* waiting;
};

Future<void> add_foreign(Log& log, Foreign foreign) {
  const char letter = co_await foreign;
  log.add(letter);
}

Future<void> add_around_a_pause(Log& log, activo::Scheduler* scheduler, std::chrono::hours pause) {
  log.add('(');
  co_await scheduler->timer(pause);
  log.add(')');
}

Future<void> add_around_a_call(Log& log, Proxy<Log> other) {
  log.add('(');
  co_await other.call(with(Priority::highest), &Log::open);
  log.add(')');
}

Future<void> feed(Log& /*log*/, Proxy<Log> next) {
  for (char letter = 'a'; letter <= 'c'; ++letter) co_await next.post_when_room(&Log::add, letter);
}

void check_foreign_awaitables() {
  std::coroutine_handle<> waiting;
  Simulation run;
  const Proxy<Log> log = run.make_log();
  const auto begin = [&] {
    Future<void> begun = log.call(&add_foreign, Foreign{&waiting});
    run.settle();
    return begun;
  };

  // The other library's thread only sends it back to its object.
  const Future<void> resumed = begin();
  std::thread{[&] { waiting.resume(); }}.join();
  EXPECT(!resumed.ready());
  resumed.get();
  EXPECT(text_of(log) == "f");

  const Future<void> dropped = begin();
  waiting.destroy();
  EXPECT_THROWS(activo::BrokenPromise, dropped.get());

  const Future<void> late = begin();
  run.scheduler.shutdown();
  EXPECT(!late.ready());
  waiting.resume();
  EXPECT(is_cancelled(late));
}

void check_own_waits() {
  Simulation run;
  const Proxy<Log> log = run.make_log();
  log.post(&add_around_a_pause, &run.scheduler, 0h);
  log.post(&Log::add, 'o');
  EXPECT(text_of(log) == "(o)");

  const Proxy<Log> narrow = run.make_log(ObjectOptions{}.capacity(1));
  log.call(&feed, narrow).get();
  run.settle();
  EXPECT(text_of(narrow) == "abc");

  const Proxy<Log> inheriting = run.make_log(ObjectOptions{}.inherit_priority());
  inheriting.post(&Log::add, 'o');
  inheriting.post(with(Priority::high), &add_around_a_call, log);
  EXPECT(text_of(inheriting) == "()o");

  const Future<void> pausing = log.call(&add_around_a_pause, &run.scheduler, 1h);
  run.scheduler.shutdown(Shutdown::finish);
  EXPECT(has_succeeded(pausing));
}

}  // namespace
}  // namespace released::v0_2

int main() {
  released::v0_2::check_foreign_awaitables();
  released::v0_2::check_own_waits();
}
