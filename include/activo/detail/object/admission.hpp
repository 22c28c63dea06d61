// Decides which calls may wait for one object. This covers capacity, dropping, replacing and
// waiting for room. The caller holds the lock of the object's home queue, and acts on the decision.
//
// A call is entered from its sending until it starts or ends. Meanwhile the call either has a slot,
// which is one unit of its lane's capacity, or waits for a slot. A lane that has a free slot has no
// waiter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <unordered_map>

#include "activo/detail/message/message.hpp"
#include "activo/options.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The calls of one guard, or the calls with no guard. Each lane has the full capacity.
struct Lane {
  GuardKey key;
  // How many calls have a slot.
  std::size_t used = 0;
  // The calls that have a slot. It is filled only under Overflow::drop_oldest.
  PairingHeap<AdmissionEntry> calls{};
  PairingHeap<AdmissionEntry> waiters{};  // The top is the next call to get a slot.
};

inline MessageOptions& options_of(AdmissionEntry& entry) noexcept {
  return static_cast<RareOptions&>(entry).options;
}

// Admission is an interface, so that a program with no capacity and no replace() does not compile
// the implementation.
class Admission {
 public:
  using Make = std::unique_ptr<Admission> (*)(const ObjectSettings&);

  enum class Answer { accepted, waits, full, dropped };

  struct Verdict {
    Answer answer;
    // The caller must end these two calls, which makes them leave().
    AdmissionEntry* replaced = nullptr;
    AdmissionEntry* dropped = nullptr;
  };

  virtual ~Admission() = default;

  // Enters a call. If its lane is full and there is a `room`, the call waits. If `overruns` is
  // true, the call goes past the limit instead. If this function throws, nothing has changed.
  virtual Verdict enter(AdmissionEntry& entry, Room* room, bool overruns) = 0;
  // Takes a call out. Returns the waiter that gets the call's slot, if any. The caller must clear
  // that waiter's `room`.
  virtual AdmissionEntry* leave(AdmissionEntry& entry) noexcept = 0;
  // Sorts a call again after its priority has changed.
  virtual void reorder(AdmissionEntry& entry) noexcept = 0;
  // Gives a waiter a slot, past the limit if need be. The caller must clear the waiter's `room`.
  virtual void admit_waiter(AdmissionEntry& entry) noexcept = 0;
};

class CountedAdmission final : public Admission {
 public:
  explicit CountedAdmission(const ObjectSettings& settings) noexcept
      : limit_(settings.capacity > 0 ? settings.capacity : ~std::size_t{0}),
        drops_(settings.overflow == Overflow::drop_oldest) {}

  static std::unique_ptr<Admission> make(const ObjectSettings& settings) {
    return std::make_unique<CountedAdmission>(settings);
  }

  Verdict enter(AdmissionEntry& entry, Room* room, bool overruns) override {
    const MessageGuard* const guard = options_of(entry).guard;
    Lane& lane = lane_for(guard ? guard->key() : GuardKey{});
    Verdict verdict{Answer::accepted};
    if (entry.replaces) {
      const auto found = latest_.find(entry.replace_key);
      if (found != latest_.end()) verdict.replaced = found->second;
    }
    const AdmissionEntry* const old = verdict.replaced;
    const bool takes_old_slot = old && old->lane == &lane && !old->room;
    if (lane.used >= limit_ && !takes_old_slot && !overruns) {
      if (room) {
        verdict.answer = Answer::waits;
      } else if (!drops_) {
        return {Answer::full};
      } else if (priority_of(*lane.calls.top()) > priority_of(entry)) {
        return {Answer::dropped};
      } else {
        verdict.dropped = lane.calls.top();
      }
    }
    if (entry.replaces) latest_[entry.replace_key] = &entry;
    entry.is_entered = true;
    entry.lane = &lane;
    entry.age = entered_++;
    if (verdict.answer == Answer::waits) {
      entry.room = room;
      lane.waiters.push(entry, HighestFirst{});
    } else {
      give_slot(entry);
    }
    return verdict;
  }

  AdmissionEntry* leave(AdmissionEntry& entry) noexcept override {
    entry.is_entered = false;
    if (entry.replaces) {
      const auto found = latest_.find(entry.replace_key);
      if (found != latest_.end() && found->second == &entry) latest_.erase(found);
      // A hash table never shrinks, so a burst of keys would leave its buckets behind.
      if (latest_.empty() && latest_.bucket_count() > kept_buckets) latest_ = Latest{};
    }
    Lane& lane = *entry.lane;
    if (entry.room) return lane.waiters.erase(entry, HighestFirst{}), nullptr;
    if (drops_) lane.calls.erase(entry, LowestFirst{});
    AdmissionEntry* const next = --lane.used < limit_ ? lane.waiters.top() : nullptr;
    if (next) admit_waiter(*next);
    return next;
  }

  void reorder(AdmissionEntry& entry) noexcept override {
    if (entry.room) {
      entry.lane->waiters.erase(entry, HighestFirst{});
      entry.lane->waiters.push(entry, HighestFirst{});
    } else if (drops_) {
      entry.lane->calls.erase(entry, LowestFirst{});
      entry.lane->calls.push(entry, LowestFirst{});
    }
  }

  void admit_waiter(AdmissionEntry& entry) noexcept override {
    entry.lane->waiters.erase(entry, HighestFirst{});
    give_slot(entry);
  }

 private:
  using Latest = std::unordered_map<std::uint64_t, AdmissionEntry*>;
  static constexpr std::size_t kept_buckets = 64;

  static Priority priority_of(AdmissionEntry& entry) noexcept {
    return options_of(entry).message->priority;
  }

  // Within a priority, the oldest comes first.
  template <bool IsHighestFirst>
  struct ByPriority {
    bool operator()(AdmissionEntry& a, AdmissionEntry& b) const noexcept {
      if (priority_of(a) == priority_of(b)) return a.age < b.age;
      return (priority_of(a) > priority_of(b)) == IsHighestFirst;
    }
  };
  using HighestFirst = ByPriority<true>;
  using LowestFirst = ByPriority<false>;

  void give_slot(AdmissionEntry& entry) const noexcept {
    ++entry.lane->used;
    if (drops_) entry.lane->calls.push(entry, LowestFirst{});
  }

  Lane& lane_for(GuardKey key) {
    key.view = nullptr;
    for (Lane& lane : lanes_) {
      if (lane.key == key) return lane;
    }
    return lanes_.emplace_front(Lane{key});
  }

  const std::size_t limit_;
  const bool drops_;
  // The search is linear, because a program has few distinct guards.
  std::forward_list<Lane> lanes_;
  // The entered call for each key of replace().
  Latest latest_;
  // Gives each call its age.
  std::uint64_t entered_ = 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
