// What 0.3.0 adds to coroutines and changes in them, as its documentation describes it. It needs
// C++20.
#include <string>

#include <activo/activo.hpp>
#include <activo/coroutine.hpp>

#include "core/earlier.hpp"

namespace released::v0_3 {
namespace {

Future<void> an_hour() { return activo::this_call::scheduler().timer(1h); }

Future<std::string> add_slowly(Log& log, const std::string& text) {
  log.add('(');
  co_await an_hour();
  log.text += text + ')';
  co_return log.text;
}

Future<void> clean_up_slowly(Log& log) {
  try {
    co_await an_hour();
  } catch (const activo::Cancelled&) {
    log.add('c');
  }
  co_await an_hour();
  log.add('e');
}

Future<bool> outlast_a_drain(Log& /*log*/, Proxy<Log> other) {
  const auto pause = [](Log&) { return an_hour(); };
  co_await other.call(pause);
  co_return activo::this_call::cancellation_requested();
}

void check_one_at_a_time() {
  Simulation sim;
  const Proxy<Log> log = sim.make_log(ObjectOptions{}.max_in_flight(1));
  // The string that is made for the reference parameter lives as long as the coroutine.
  const std::string long_text(99, 'a');
  log.post(add_slowly, long_text.c_str());
  EXPECT(log.call(add_slowly, "b").get() == '(' + long_text + ")(b)");

  // A pool's coroutine may wait, and keeps its instance.
  const activo::Pool<Log> pool = activo::make_pool<Log>(sim.scheduler, 1);
  pool.post(add_slowly, "a");
  EXPECT(pool.call(add_slowly, "b").get() == "(a)(b)");
}

void check_being_cancelled_once() {
  Simulation sim;
  const Proxy<Log> log = sim.make_log();
  const Future<void> work = log.call(clean_up_slowly);
  sim.settle();
  work.cancel();
  sim.settle();
  EXPECT(text_of(log) == "c" && !work.ready());
  sim.scheduler.advance(1h);
  EXPECT(text_of(log) == "ce" && work.ready());
}

void check_a_drain() {
  Simulation sim;
  const Proxy<Log> log = sim.make_log();
  const Future<bool> was_told = log.call(outlast_a_drain, sim.make_log());
  sim.settle();
  log.shutdown().get();
  EXPECT(has_succeeded(was_told) && was_told.get());
}

}  // namespace
}  // namespace released::v0_3

int main() {
  released::v0_3::check_one_at_a_time();
  released::v0_3::check_being_cancelled_once();
  released::v0_3::check_a_drain();
}
