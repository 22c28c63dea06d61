// Varies the order among objects of one priority, for a simulated scheduler with a seed.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "activo/detail/scheduler/ready_queue.hpp"

namespace activo::detail {

class Lottery {
 public:
  explicit Lottery(std::uint64_t seed) noexcept : is_on_(seed != 0), state_(seed) {}

  // Takes out the message that is to run. `ready` must have a first message.
  Message& draw(ReadyQueue& ready) noexcept {
    if (!is_on_) return ready.take_first();
    std::array<Message*, 16> firsts{};  // Each is the first message of its object.
    std::size_t count = 0;
    const Priority best = ready.first()->priority;
    while (count < firsts.size() && ready.first() && ready.first()->priority == best) {
      Message& message = ready.take_first();
      const auto same_object = [&](const Message* other) {
        return other && &other->target() == &message.target();
      };
      if (std::any_of(firsts.begin(), firsts.end(), same_object)) {
        ready.set_aside(message);
      } else {
        firsts[count++] = &message;
      }
    }
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    const std::size_t winner = static_cast<std::size_t>(state_ >> 33U) % count;
    for (std::size_t i = 0; i < count; ++i) {
      if (i != winner) ready.put_back(*firsts[i]);
    }
    // A pool can start another call during this one, so its next message must not stay aside.
    Object& object = object_of(*firsts[winner]);
    if (object.width() > 1 && !object.set_aside.empty()) ready.bring_back_first(object);
    return *firsts[winner];
  }

 private:
  bool is_on_;
  std::uint64_t state_;
};

}  // namespace activo::detail
