// Runs the threads of a test one at a time, and switches between them as a seed decides.
//
// The threads are real ones, so that thread_local and exceptions work, but only the one that has
// the baton runs. Time is virtual: it creeps on with each operation, and jumps when all wait.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "activo/message.hpp"

namespace explorer {

using activo::Clock;

inline constexpr std::size_t most_threads = 16;

// From this seed on, a thread is now and then held up for hundreds of operations, as if the system
// had taken its core away. Some faults need such a pause in a very short window.
inline constexpr std::uint64_t first_pausing_seed = 1'000'000;

// For each thread, the latest of its operations that is known to have happened before.
struct Knowledge {
  std::array<std::uint32_t, most_threads> of{};

  void learn(const Knowledge& other) noexcept {
    for (std::size_t i = 0; i < most_threads; ++i)
      of[i] = of[i] < other.of[i] ? other.of[i] : of[i];
  }
};

// Runs `body` on this thread, until every thread that it starts has ended. If they all wait for
// ever, or go on for ever, it names the seed and aborts. Returns a hash of all its choices.
std::uint64_t run(std::uint64_t seed, const std::function<void()>& body);

// The rest is for the thread that has the baton.

// Differs from run to run.
std::uint64_t epoch() noexcept;
std::size_t self() noexcept;
Knowledge& knowledge() noexcept;
Clock::time_point now() noexcept;
bool has_several_cores() noexcept;
std::uint64_t random(std::uint64_t bound) noexcept;

// Comes before each operation, and may let other threads run.
void step() noexcept;
// Makes the next step() let another thread run.
void give_way() noexcept;

// Returns false if `limit` came before a wake() with the same `reason`.
bool block(const void* reason, Clock::time_point limit = Clock::time_point::max()) noexcept;
void wake(const void* reason, bool all) noexcept;

std::size_t spawn(std::function<void()> body);
void join(std::size_t thread) noexcept;

}  // namespace explorer
