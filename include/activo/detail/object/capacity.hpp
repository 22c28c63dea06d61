// The limit on an object's waiting calls. Any thread may use it.
#pragma once

#include <cstddef>
#include <cstdio>
#include <exception>
#include <forward_list>
#include <list>
#include <mutex>
#include <string>
#include <utility>

#include "activo/detail/future/value.hpp"
#include "activo/detail/future/wait.hpp"
#include "activo/detail/message/message.hpp"
#include "activo/options.hpp"

namespace activo::detail {

// An interface, so that a program with no capacity does not compile one.
class Capacity {
 public:
  // The calls of one guard, or those with none.
  struct Lane final : Slot {
    Lane(Capacity& of, const GuardKey& guard) noexcept : owner(of), key(guard) {}
    void leave() noexcept override { owner.leave(*this); }

    Capacity& owner;
    GuardKey key;
    std::size_t used = 0;
    std::list<Ref<State>> senders;  // Those who wait for room, oldest first.
  };

  virtual ~Capacity() = default;

  // Takes a slot and returns its lane, or returns null and sets `refusal`, or throws Deadlock.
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
    Answer answer = take_slot(lane);
    lock.unlock();
    if (answer == Answer::full && overflow_ == Overflow::block) answer = wait(lane, deadline);
    if (answer == Answer::taken) return &lane;
    refusal = answer == Answer::closed       ? make_error<Stopped>()
              : overflow_ == Overflow::block ? make_error<Timeout>()
                                             : full();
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
  enum class Answer { taken, full, closed };

  // Under the mutex.
  Answer take_slot(Lane& lane) const noexcept {
    // A drain runs what its own workers send, and they can no longer wait for room.
    const bool overruns =
        closed_ && overflow_ == Overflow::block && context().place.host == place_.host;
    if (lane.used >= limit_ && !overruns) return closed_ ? Answer::closed : Answer::full;
    ++lane.used;
    return Answer::taken;
  }

  // The sender is out of the line whenever continuations run inside its wait. Otherwise it could be
  // given the slot that they wait for, while it lies buried under them.
  Answer wait(Lane& lane, Clock::time_point deadline) {
    Answer answer = Answer::full;
    const auto block = [&](Clock::duration part) {
      return (answer = wait_in_line(lane, part)) != Answer::full;
    };
    try {
      NestedWait::wait(nullptr,
                       deadline == never ? until_ended : saturate(deadline - place_.host->now()),
                       block);
    } catch (const Deadlock& error) {
      warn_once(error);
      throw;
    }
    return answer;
  }

  Answer wait_in_line(Lane& lane, Clock::duration span) {
    std::unique_lock lock{mutex_};
    if (const Answer answer = take_slot(lane); answer != Answer::full) return answer;
    std::list<Ref<State>> added(1);  // First, as a state that has not ended is never freed.
    const auto in_line = added.begin();
    const Ref<State> room = *in_line = make_ref<PlacedValue<void>>(place_);
    lane.senders.splice(lane.senders.end(), added);
    lock.unlock();
    std::exception_ptr error;
    try {
      block_on(*room, span);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (room->phase() == FutureState::succeeded) return Answer::taken;
    if (!room->claim_to_end()) return take_slot(lane);  // It has been closed.
    lane.senders.erase(in_line);
    room->end(FutureState::cancelled);
    if (error) std::rethrow_exception(error);
    return Answer::full;
  }

  // Whoever chose to block expects to lose no call, and may well ignore what a send returns.
  void warn_once(const Deadlock& error) {
    if (place_.host->has_error_handler()) return;
    const std::string name = place_.object->name();
    const std::lock_guard lock{mutex_};
    if (std::exchange(has_warned_, true)) return;
    std::fprintf(stderr,
                 "activo: calls to '%s' are being refused, as it is full and waiting for room "
                 "could never end (%s)\n",
                 name.c_str(), error.what());
  }

  static void answer_first(Lane& lane, FutureState answer) noexcept {
    lane.senders.front()->claim_to_end();
    lane.senders.front()->end(answer);
    lane.senders.pop_front();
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
    return lanes_.emplace_front(*this, key);
  }

  const std::size_t limit_;
  const Overflow overflow_;
  const Place place_;
  Mutex mutex_;  // Guards the rest. Rooms end under it; they have no continuations.
  std::forward_list<Lane> lanes_;
  bool closed_ = false;
  bool has_warned_ = false;
};

}  // namespace activo::detail
