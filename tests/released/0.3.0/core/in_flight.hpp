// Methods that wait: max_in_flight, interleave, shielded, on_cancel and this_call::scheduler.
#pragma once

#include <stdexcept>

#include "earlier.hpp"

namespace released::v0_3 {

inline void check_max_in_flight() {
  Simulation sim;
  const Proxy<Log> log = sim.make_log(ObjectOptions{}.max_in_flight(2));
  for (const char letter : {'a', 'b', 'c'}) {
    log.post([letter](Log& self) {
      self.add(letter);
      return activo::this_call::scheduler().timer(1h);
    });
  }
  const auto so_far = [&] { return log.call(with(activo::interleave), &Log::read).get(); };
  const Future<std::string> last = log.call(&Log::read);
  sim.settle();
  EXPECT(so_far() == "ab" && !last.ready());
  sim.scheduler.advance(1h);
  EXPECT(last.ready() && last.get() == "abc");
  EXPECT_THROWS(std::invalid_argument, sim.make_log(ObjectOptions{}.max_in_flight(0)));

  // A call in flight that needs a later one forms a cycle.
  const Proxy<Log> narrow = sim.make_log(ObjectOptions{}.max_in_flight(1));
  EXPECT_THROWS(activo::Deadlock, narrow.call([&](Log&) { return narrow.call(&Log::read); }).get());

  const auto own_scheduler = [](Log&) { return &activo::this_call::scheduler(); };
  EXPECT(log.call(own_scheduler).get() == &sim.scheduler);
  EXPECT_THROWS(std::logic_error, activo::this_call::scheduler());
}

inline void check_cancelling() {
  const Promise<int> protected_work;
  const Future<int> shield = protected_work.future().shielded();
  EXPECT(!shield.cancel());
  shield.then([](int) {}).cancel();
  EXPECT(protected_work.set_value(7) && shield.get() == 7);

  int told = 0;
  const Promise<void> given_up;
  given_up.on_cancel([&] { ++told; });
  EXPECT(told == 0 && given_up.future().then([] {}).cancel() && told == 1);
  given_up.on_cancel([&] { ++told; });
  EXPECT(told == 2);

  const Promise<void> kept;
  kept.on_cancel([&] { ++told; });
  EXPECT(kept.set_value() && !kept.future().cancel() && told == 2);
}

inline void check_calls_in_flight() {
  check_max_in_flight();
  check_cancelling();
}

}  // namespace released::v0_3
