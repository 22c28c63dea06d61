// The limit on an object's waiting calls. Any thread may use it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <exception>
#include <forward_list>
#include <mutex>

#include "activo/detail/guard_key.hpp"
#include "activo/detail/value.hpp"
#include "activo/detail/wait.hpp"
#include "activo/options.hpp"

namespace activo::detail {

class Capacity {
 public:
  // The calls of one guard, or those with none.
  struct Lane {
    GuardKey key;
    std::size_t used = 0;
    std::deque<Ref<State>> senders;  // Those who wait for room, oldest first.
  };

  Capacity(std::size_t limit, Overflow overflow, Place place)
      : limit_(limit), overflow_(overflow), place_(place) {}

  // Takes a slot and returns its lane, or returns null and sets `refusal`.
  Lane* enter(const GuardKey& key, Clock::time_point deadline, std::exception_ptr& refusal) {
    std::unique_lock lock{mutex_};
    Lane& lane = lane_for(key);
    if (lane.used < limit_) {
      ++lane.used;
      return &lane;
    }
    if (closed_ || overflow_ == Overflow::reject) {
      refusal = closed_ ? make_error<Stopped>() : full();
      return nullptr;
    }
    const Ref<State> room = make_ref<Room>(place_);
    lane.senders.push_back(room);
    lock.unlock();
    refusal = wait_for_room(*room, deadline);
    lock.lock();
    if (room->phase() == FutureState::succeeded) {
      refusal = nullptr;
      return &lane;
    }
    if (room->claim_to_end()) {
      lane.senders.erase(std::find_if(lane.senders.begin(), lane.senders.end(),
                                      [&](const Ref<State>& s) { return s.get() == room.get(); }));
      room->end(FutureState::cancelled);
    } else {
      refusal = make_error<Stopped>();
    }
    return nullptr;
  }

  // The slot goes straight to the sender who has waited longest.
  void leave(Lane& lane) noexcept {
    const std::lock_guard lock{mutex_};
    if (lane.senders.empty()) {
      --lane.used;
    } else {
      answer_first(lane, FutureState::succeeded);
    }
  }

  // From now on nobody waits for room.
  void close() noexcept {
    const std::lock_guard lock{mutex_};
    closed_ = true;
    for (Lane& lane : lanes_) {
      while (!lane.senders.empty()) answer_first(lane, FutureState::cancelled);
    }
  }

 private:
  // Room is a future that needs the object's turn, so a sender's deadlock is found like any other.
  class Room final : public Value<void>, public Pooled<Room> {
   public:
    explicit Room(Place place) noexcept : place_(place) {}
    Place place() const noexcept override { return place_; }

   private:
    Place place_;
  };

  static void answer_first(Lane& lane, FutureState answer) noexcept {
    lane.senders.front()->claim_to_end();
    lane.senders.front()->end(answer);
    lane.senders.pop_front();
  }

  static std::exception_ptr wait_for_room(State& room, Clock::time_point deadline) noexcept {
    try {
      if (deadline == never) {
        wait(room);
      } else if (!wait_for(room, saturate(deadline - Clock::now()))) {
        return make_error<Timeout>();
      }
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  std::exception_ptr full() const {
    return std::make_exception_ptr(QueueFull{"activo: the queue of '" + place_.object->name() +
                                             "' is full (capacity " + std::to_string(limit_) +
                                             ")"});
  }

  Lane& lane_for(const GuardKey& key) {
    for (Lane& lane : lanes_) {
      if (lane.key == key) return lane;
    }
    return lanes_.emplace_front(Lane{key, 0, {}});
  }

  const std::size_t limit_;
  const Overflow overflow_;
  const Place place_;
  std::mutex mutex_;  // Guards the rest. Rooms end under it; they have no continuations.
  std::forward_list<Lane> lanes_;
  bool closed_ = false;
};

}  // namespace activo::detail
