// What activo says on stderr: a failure with no scheduler left, and a wait that lasts suspiciously
// long. Each test waits until the notice has come, so none depends on the machine's speed.
#include <sys/stat.h>

#include <algorithm>

#include "support/stderr.hpp"
#include "support/support.hpp"

namespace {

// Runs `work`, and calls `release` on another thread once something has been printed.
template <class Work, class Release>
std::string notice_during(Work work, Release release) {
  return stderr_of([&] {
    std::thread releaser{[&] {
      struct stat file {};
      eventually([&] { return fstat(STDERR_FILENO, &file) == 0 && file.st_size > 0; });
      release();
    }};
    work();
    releaser.join();
  });
}

bool is_one_line(const std::string& text) {
  return std::count(text.begin(), text.end(), '\n') == 1;
}

}  // namespace

TEST_CASE("a failure that is dropped unread after its scheduler has gone is printed") {
  Future<void> failed;
  {
    Scheduler scheduler;
    const Errors errors{scheduler};
    failed = make_active<Log>(scheduler).call(&Log::fail);
  }
  CHECK(stderr_of([&] { failed = {}; }) == "activo: unhandled failure: boom (in 'Log')\n");
}

TEST_CASE("a continuation that holds others up for a second says so, once") {
  const Promise<void> go;
  const Promise<void> slow;
  for (int i = 0; i < 3; ++i) go.future().then([&] { slow.future().wait(); });
  const std::string text = notice_during([&] { go.set_value(); }, [&] { slow.set_value(); });
  CHECK((is_one_line(text) && contains(text, "holds up")));
}

TEST_CASE("a long wait for a manual scheduler that has never been driven says so, once") {
  Scheduler ui{manual};
  const auto call = make_active<Log>(ui).call(&Log::is_open).then([](bool) {});
  const std::string text = notice_during([&] { call.get(); }, [&] { ui.run_one(); });
  CHECK((is_one_line(text) && contains(text, "never been driven")));
}

TEST_CASE("a shutdown that has lasted ten seconds says which objects keep it going") {
  const Gate gate;
  Scheduler elsewhere;
  const auto ledger = make_active<Log>(elsewhere);
  gate.occupy(ledger);
  Scheduler threaded;
  Scheduler by_hand{manual};
  Scheduler staying;
  const auto keep_busy = [&](Scheduler& scheduler, const char* name) {
    auto object = make_active<Log>(scheduler, ObjectOptions{}.name(name));
    object.post([&](Log&) { return ledger.call(&Log::is_open); });
    return object;
  };
  keep_busy(threaded, "first");
  keep_busy(by_hand, "second");
  const auto third = keep_busy(staying, "third");
  // The three wait side by side, which saves the test twenty seconds.
  const std::string text = stderr_of([&] {
    on_threads(4, [&](int i) {
      if (i == 0) threaded.shutdown();
      if (i == 1) by_hand.shutdown();
      if (i == 2) third.shutdown().get();
      if (i < 3) return;
      const std::size_t line =
          sizeof "activo: a shutdown has lasted for 10 seconds, and is waiting";
      struct stat file {};
      eventually([&] {
        return fstat(STDERR_FILENO, &file) == 0 &&
               static_cast<std::size_t>(file.st_size) > 3 * line;
      });
      gate.open();
    });
  });
  CHECK(std::count(text.begin(), text.end(), '\n') == 3);
  for (const char* name : {"'first'", "'second'", "'third'"}) CHECK(contains(text, name));
}
