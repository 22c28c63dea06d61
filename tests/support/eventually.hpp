#pragma once

#include <chrono>
#include <thread>

using namespace std::chrono_literals;

// For a condition that has no future to wait on. Gives up after a minute.
template <class Condition>
bool eventually(Condition holds) {
  const auto limit = std::chrono::steady_clock::now() + 60s;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(100us);
  }
  return true;
}
