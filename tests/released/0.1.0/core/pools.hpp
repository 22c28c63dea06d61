// Pools and their keys.
#pragma once

#include <atomic>
#include <stdexcept>
#include <string_view>

#include "log.hpp"

namespace released {

inline void check_instances() {
  std::atomic<int> inside{0};
  activo::Scheduler scheduler{2};
  const activo::Pool<Log> pool = activo::make_pool<Log>(scheduler, 2, Log{"same"});
  const auto meet = [&](Log& log) {
    ++inside;
    EXPECT(log.text == "same" && eventually([&] { return inside == 2; }));
    return &log;
  };
  const activo::Future<Log*> first = pool.call(meet);
  const activo::Future<Log*> second = pool.call(meet);
  EXPECT(first.get() != second.get());

  EXPECT_THROWS(std::invalid_argument, activo::make_pool<Log>(scheduler, 0));
  EXPECT_THROWS(std::invalid_argument, activo::make_pool<Log>(scheduler, 4097));
  EXPECT_THROWS(std::logic_error, activo::Pool<Log>{}.call(&Log::read));
}

inline void check_keys() {
  using activo::key, activo::Priority, activo::with;
  std::string by_text;
  std::string by_number;
  activo::Scheduler scheduler{3};
  const auto pool = activo::make_pool<Log>(scheduler, 3);
  const auto append = [](Log&, std::string* text, char letter) { *text += letter; };
  scheduler.suspend();
  EXPECT(pool.post(with(key("k"), Priority::low), append, &by_text, 'a'));
  pool.post(with(key(std::string{"k"})), append, &by_text, 'b');
  pool.post(with(key(std::string_view{"k"}), Priority::high), append, &by_text, 'c');
  pool.post(with(key(7), Priority::low), append, &by_number, 'x');
  const auto last = pool.call(with(key(7), Priority::high), append, &by_number, 'y');
  scheduler.resume();
  scheduler.wait_idle();
  EXPECT(by_text == "abc" && by_number == "xy" && last.ready());
}

inline void check_pool_options() {
  activo::Scheduler scheduler{activo::simulated};
  const auto pool =
      activo::make_pool<Log>(scheduler, 2, activo::ObjectOptions{}.capacity(1), Log{"a"});
  const auto delayed = pool.call(activo::with(activo::after(1h)), &Log::read);
  EXPECT(!pool.post(&Log::read));
  EXPECT(!delayed.wait_for(59min) && delayed.get() == "a");
}

inline void check_pools() {
  check_instances();
  check_keys();
  check_pool_options();
}

}  // namespace released
