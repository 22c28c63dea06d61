// A feature: something that only some objects have, such as a capacity. The kernel calls an
// object's features under the lock of the object's home, which it holds anyway. A scheduler may
// also have one feature that hears of all its objects.
#pragma once

#include <cstddef>
#include <cstdint>

#include "activo/detail/seams/message.hpp"
#include "activo/stats.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Permits;
struct Obstacle;

class Feature {
 public:
  // Each hook that lies on a message's path has a bit. It is sure to be called only if the feature
  // has asked for it.
  static constexpr std::uint8_t hears_sent = 1U << 0U;
  static constexpr std::uint8_t hears_due = 1U << 1U;
  static constexpr std::uint8_t hears_turn = 1U << 2U;
  static constexpr std::uint8_t hears_start = 1U << 3U;
  static constexpr std::uint8_t hears_end = 1U << 4U;

  enum class Change { recheck, new_order, new_phase };

  Feature(const Feature&) = delete;
  Feature& operator=(const Feature&) = delete;
  virtual ~Feature() = default;

  // A message's path

  // hears_sent: the message has got its sequence number.
  virtual void on_sent(Message& /*message*/) noexcept {}
  // hears_due: the message is about to become ready. Returns true if the feature has taken it.
  virtual bool takes(Home& /*home*/, Message& /*message*/) noexcept { return false; }
  // hears_turn: a turn is about to begin. The feature may change it, or swap or take its message.
  // If one of an object's features asks for this, all get it.
  virtual void on_turn(Home& /*home*/, Turn& /*turn*/) noexcept {}
  // The message has stopped waiting for good. If that is because its turn has come, this needs
  // hears_start. It may be called again for the same message.
  virtual void on_leave(Home& /*home*/, Message& /*message*/, bool /*starts*/) noexcept {}
  // hears_end: the turn is over, and its message may be gone. `turn` is null unless on_turn() was
  // called. Here too, all of an object's features get what one asks for.
  virtual void after_turn(Home& /*home*/, const Turn* /*turn*/, Ran /*ran*/) noexcept {}

  // Changes

  // A message that this feature holds must be unlinked from it.
  virtual void unlink(Home& /*home*/, Message& /*message*/) noexcept {}
  // The message, which is in no queue of messages that are due, is about to get `priority`.
  virtual void on_new_priority(Home& /*home*/, Message& /*message*/,
                               Priority /*priority*/) noexcept {}
  virtual void on_change(Home& /*home*/, Change /*change*/) noexcept {}

  // Shutdowns and statistics

  // Nothing is left that could change the object. Returns whether that has made messages ready.
  virtual bool give_up(Home& /*home*/) noexcept { return false; }
  // Whether it holds messages that will run once a call in flight has ended.
  virtual bool has_backlog() const noexcept { return false; }
  // Says what keeps the message from running, if this feature does.
  virtual void describe(Message& /*message*/, Obstacle& /*obstacle*/) noexcept {}
  // Adds the permits of which `message` waits for one, and returns whether there are such. Null
  // stands for any message that is not exempt.
  virtual bool find_permits(Message* /*message*/, Permits& /*found*/) { return false; }
  // The same for a call that waits for room.
  virtual bool find_permits_to_admit(Message& /*call*/, Permits& /*found*/) { return false; }
  // Adds the permits that the `counted` calls wait for here. With `is_all`, each such call of the
  // object waits for a permit.
  virtual void add_awaited_permits(Permits& /*found*/, bool /*is_all*/) {}
  // For the feature that has marked the call as `counted`: it starts or stops waiting for a permit.
  // Returns whether a wait for room now needs a permit.
  virtual bool on_permit_wait(Message& /*call*/, bool /*waits*/) noexcept { return false; }

  virtual void add_counts(SchedulerStats& stats) const noexcept { stats.queued += held; }

  // Call these when a message is linked into a container of the feature's, and unlinked from it.
  void hold(Message& message) noexcept {
    message.move_to(Message::Stage::held);
    message.set_holder(id);
    ++held;
  }
  void let_go(Message& message) noexcept {
    ACTIVO_DETAIL_ASSERT(message.stage() == Message::Stage::held && message.holder() == id);
    message.move_to(Message::Stage::taken);
    --held;
  }

  const FeatureId id;
  const std::uint8_t hears;
  std::size_t held = 0;  // The messages that it holds keep the object alive.
  Feature* next = nullptr;

 protected:
  Feature(FeatureId number, unsigned hooks) noexcept
      : id(number), hears(static_cast<std::uint8_t>(hooks)) {}
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
