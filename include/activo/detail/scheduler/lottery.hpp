// Varies the order among objects of one priority, for a simulated scheduler with a seed.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "activo/detail/scheduler/ready_queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Lottery {
 public:
  explicit Lottery(std::uint64_t seed) noexcept : is_on_(seed != 0), state_(seed) {}

  // Takes out the message that is to run. `ready` must have a first message.
  Message& draw(ReadyQueue& ready) noexcept {
    if (!is_on_) return ready.take_first();
    std::array<Entrant, 16> entrants{};
    std::size_t count = 0;
    Chain<Message> others;  // The messages that take no part, and may not be set aside.
    const Priority best = ready.first()->priority;
    while (count < entrants.size() && ready.first() && ready.first()->priority == best) {
      Message& message = ready.take_first();
      Entrant& entrant = *std::find_if(entrants.begin(), entrants.end(), [&](const Entrant& other) {
        return !other.first || &other.first->target() == &message.target();
      });
      // Setting aside keeps the next draw from meeting the same backlog. Only a turn brings such a
      // message back, and a message that can be parked may leave the queue without one.
      const bool is_sure_of_turn = !ReadyQueue::can_be_parked(message);
      if (!entrant.first) {
        entrant.first = &message;
        ++count;
      } else if (is_sure_of_turn && entrant.is_sure_of_turn) {
        ready.set_aside(message);
      } else {
        others.push(message);
      }
      entrant.is_sure_of_turn = entrant.is_sure_of_turn || is_sure_of_turn;
    }
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    const std::size_t winner = static_cast<std::size_t>(state_ >> 33U) % count;
    for (std::size_t i = 0; i < count; ++i) {
      if (i != winner) ready.put_back(*entrants[i].first);
    }
    while (Message* const message = others.pop()) ready.put_back(*message);
    // A pool can start another call during this one, so its next message must not stay aside.
    Object& object = object_of(*entrants[winner].first);
    if (object.width() > 1 && !object.set_aside.empty()) ready.bring_back_first(object);
    return *entrants[winner].first;
  }

 private:
  // An object that takes part in a draw.
  struct Entrant {
    Message* first = nullptr;
    bool is_sure_of_turn = false;  // Whether it has a queued message that cannot be parked.
  };

  bool is_on_;
  std::uint64_t state_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
