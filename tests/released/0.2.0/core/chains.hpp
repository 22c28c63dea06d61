// Continuations, and the handlers of a task.
#pragma once

#include "shortcuts.hpp"

namespace released::v0_2 {

// `target` is a proxy, a weak proxy, or a pool of one instance.
template <class Target>
void check_continuations_on(const Target& target) {
  const activo::Promise<char> failing;
  const Future<char> recovered =
      failing.future().recover(target, [](Log& log, const std::exception_ptr& error) {
        log.add(is<Mishap>(error) ? 'r' : '?');
        return 't';
      });
  const Future<void> last = recovered.then(target, &Log::add).finally(target, &Log::open);
  failing.set_error(mishap());
  last.get();
  EXPECT(target.call(&Log::read).get() == "rt" && target.call(&Log::is_open).get());
}

inline void check_continuations() {
  Simulation run;
  check_continuations_on(run.make_log());
  check_continuations_on(activo::make_pool<Log>(run.scheduler, 1));
  Proxy<Log> log = run.make_log();
  check_continuations_on(log.weak());

  const activo::Promise<char> late;
  const Future<void> orphan = late.future().then(log.weak(), &Log::add);
  log = {};
  run.settle();
  late.set_value('x');
  EXPECT_THROWS(activo::Cancelled, orphan.get());
}

inline void check_finally() {
  int runs = 0;
  const auto count = [&] { ++runs; };
  Simulation run;
  const Proxy<Log> log = run.make_log();
  const Future<int> value = activo::ready_future(7).finally(count);
  EXPECT(value.get() == 7 && runs == 1);
  EXPECT_THROWS(Mishap, log.call(&Log::fail).finally(count).get());
  EXPECT(runs == 2);

  const Future<void> work = log.call(&Log::open);
  const Future<void> after_work = work.finally(count);
  EXPECT(after_work.cancel() && is_cancelled(work));
  EXPECT_THROWS(activo::Cancelled, after_work.get());
  EXPECT(runs == 3);

  // The outcome waits for a future that the clean-up returns, whose failure replaces a success.
  const activo::Promise<void> cleaning;
  const Future<int> waiting = activo::ready_future(7).finally([&] { return cleaning.future(); });
  EXPECT(!waiting.ready());
  cleaning.set_error(mishap());
  EXPECT_THROWS(Mishap, waiting.get());
}

inline void check_partials() {
  std::string heard;
  Simulation run;
  const activo::Task<void, char> task = run.make_log().start(
      with(activo::suspended), [](Log& log, activo::StepContext&) -> activo::Step<void, char> {
        if (log.text.size() == 2) return activo::done();
        log.add(log.text.empty() ? 'a' : 'b');
        return activo::more(log.text.back());
      });
  run.settle();
  EXPECT(task.future().state() == activo::FutureState::suspended);
  task.on_partial([&](char letter) { heard += letter; });
  task.resume().get();
  EXPECT(heard == "ab" && task.take_partials().empty());
}

inline void check_chains() {
  check_continuations();
  check_finally();
  check_partials();
}

}  // namespace released::v0_2
