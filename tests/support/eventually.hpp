#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

using namespace std::chrono_literals;

// For a condition that has no future to wait on. Gives up after a minute.
template <class Condition>
bool eventually(Condition holds) {
  const auto limit = std::chrono::steady_clock::now() + 60s;
  // Ever longer pauses, so that a long wait leaves the processor to the tests beside it.
  for (auto pause = 100us; !holds();
       pause = std::min<std::chrono::microseconds>(pause * 5 / 4, 10ms)) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}
