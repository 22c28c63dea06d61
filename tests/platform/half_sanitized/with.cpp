#include <sanitizer/asan_interface.h>

#include <cstdlib>

#include "both.hpp"

int main() {
  activo::Scheduler scheduler;
  const auto counter = activo::make_active<long>(scheduler, 0);
  for (int i = 0; i < 100; ++i) {
    activo::Future<long> future = i % 2 == 0 ? counter.call(next) : call_without(counter);
    const long* const value = &future.get();
    scheduler.wait_idle();
    if (__asan_address_is_poisoned(value) != 0) return EXIT_FAILURE;
    i % 4 < 2 ? drop_without(future) : static_cast<void>(future = {});
    if (__asan_address_is_poisoned(value) == 0) return EXIT_FAILURE;
  }
}
