// Varies the order among objects of one priority, for a simulated scheduler with a seed.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "activo/detail/kernel/ready_queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Lottery {
 public:
  explicit Lottery(std::uint64_t seed) noexcept : is_on_(seed != 0), state_(seed) {}

  // Starts the message that is to run, and returns it. `ready` must have a first message.
  Message& draw(ReadyQueue& ready) noexcept {
    if (Message& first = *ready.first(); !is_on_) return ready.start(first, *first.object), first;
    std::array<Message*, 16> entrants{};  // The first message of each object that takes part.
    std::size_t count = 0;
    const Priority best = ready.first()->priority;
    while (count < entrants.size() && ready.first() && ready.first()->priority == best) {
      Message& message = ready.take_front();
      Message*& entrant = *std::find_if(
          entrants.begin(), entrants.end(),
          [&](const Message* other) { return !other || other->object == message.object; });
      // Setting aside keeps the next draw from meeting the same backlog.
      entrant ? ready.set_aside(message) : void((entrant = &message, ++count));
    }
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    Message& winner = *entrants[static_cast<std::size_t>(state_ >> 33U) % count];
    for (std::size_t i = 0; i < count; ++i) {
      if (entrants[i] != &winner) ready.link(*entrants[i]);
    }
    ready.start_out_of_order(winner);
    // An object that can start another call during this one must not have its next message aside.
    if (winner.object->can_start()) ready.bring_back_first(*winner.object);
    return winner;
  }

 private:
  bool is_on_;
  std::uint64_t state_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
