// The limit on an object's waiting calls. Any thread may use it.
#pragma once

#include <cstddef>
#include <exception>
#include <forward_list>
#include <list>
#include <mutex>

#include "activo/detail/guard_key.hpp"
#include "activo/detail/value.hpp"
#include "activo/detail/wait.hpp"
#include "activo/options.hpp"

namespace activo::detail {

// An interface, so that a program with no capacity does not compile one.
class Capacity {
 public:
  // The calls of one guard, or those with none.
  struct Lane {
    GuardKey key;
    std::size_t used = 0;
    std::list<Ref<State>> senders;  // Those who wait for room, oldest first.
  };

  virtual ~Capacity() = default;

  // Takes a slot and returns its lane, or returns null and sets `refusal`.
  virtual Lane* enter(const GuardKey& key, Clock::time_point deadline,
                      std::exception_ptr& refusal) = 0;
  // The slot goes straight to the sender who has waited longest.
  virtual void leave(Lane& lane) noexcept = 0;
  // From now on nobody waits for room.
  virtual void close() noexcept = 0;
};

class CountedCapacity final : public Capacity {
 public:
  CountedCapacity(std::size_t limit, Overflow overflow, Place place)
      : limit_(limit), overflow_(overflow), place_(place) {}

  Lane* enter(const GuardKey& key, Clock::time_point deadline,
              std::exception_ptr& refusal) override {
    std::unique_lock lock{mutex_};
    Lane& lane = lane_for(key);
    // A drain runs what its own workers send, and they can no longer wait for room.
    const auto overruns = [&] {
      return closed_ && overflow_ == Overflow::block && context().place.host == place_.host;
    };
    if (lane.used < limit_ || overruns()) {
      ++lane.used;
      return &lane;
    }
    if (closed_ || overflow_ == Overflow::reject) {
      refusal = closed_ ? make_error<Stopped>() : full();
      return nullptr;
    }
    std::list<Ref<State>> added(1);  // First, as a state that has not ended is never freed.
    const auto in_line = added.begin();
    const Ref<State> room = *in_line = make_ref<Room>(place_);
    lane.senders.splice(lane.senders.end(), added);
    lock.unlock();
    refusal = wait_for_room(*room, deadline);
    lock.lock();
    if (room->phase() == FutureState::succeeded) {
      refusal = nullptr;
      return &lane;
    }
    if (room->claim_to_end()) {
      lane.senders.erase(in_line);
      room->end(FutureState::cancelled);
    } else if (overruns()) {
      ++lane.used;
      refusal = nullptr;
      return &lane;
    } else {
      refusal = make_error<Stopped>();
    }
    return nullptr;
  }

  void leave(Lane& lane) noexcept override {
    const std::lock_guard lock{mutex_};
    if (lane.senders.empty()) {
      --lane.used;
    } else {
      answer_first(lane, FutureState::succeeded);
    }
  }

  void close() noexcept override {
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

  std::exception_ptr wait_for_room(State& room, Clock::time_point deadline) const noexcept {
    try {
      if (deadline == never) {
        wait(room);
      } else if (!wait_for(room, saturate(deadline - place_.host->now()))) {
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
  Mutex mutex_;  // Guards the rest. Rooms end under it; they have no continuations.
  std::forward_list<Lane> lanes_;
  bool closed_ = false;
};

}  // namespace activo::detail
