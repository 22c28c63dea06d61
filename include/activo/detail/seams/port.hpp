// A scheduler, as senders and objects see it. These are interfaces, so that only a file which makes
// a scheduler compiles one. Any thread may use them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>

#include "activo/detail/base/ref.hpp"
#include "activo/detail/future/future_code.hpp"
#include "activo/detail/seams/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Permits;
class Port;
struct Flight;
struct Obstacle;

template <class T>
class Value;

// The way from a proxy to its object's home. A feature that has a say in sending puts a route of
// its own in front of the object's.
class Route {
 public:
  // The bits of `how`.
  static constexpr unsigned has_future = 1U << 0U;  // A refusal fails the message's future.
  // It is no call through a proxy. So no feature may refuse it, and if a shutdown does, it stays
  // with the sender.
  static constexpr unsigned is_internal = 1U << 1U;
  static constexpr unsigned inherits = 1U << 2U;  // Its sender has named no priority.
  // It may come first whatever its priority, so it must not wait in an inbox behind a backlog.
  static constexpr unsigned is_urgent = 1U << 3U;

  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;

  // Returns whether the message was accepted. The caller must keep the object's memory alive.
  virtual bool send(Message& message, unsigned how) noexcept ACTIVO_DETAIL_NO_LOCK = 0;

  Port& port;
  Host& host;  // The same scheduler.
  const FutureCode& code;
  std::uint8_t view_number = 0;  // What Message::view is for messages that take this route.
  const View* view = nullptr;

 protected:
  Route(Port& to, Host& scheduler, const FutureCode& table) noexcept
      : port(to), host(scheduler), code(table) {}
  explicit Route(Route* next) noexcept : Route(next->port, next->host, next->code) {}
  ~Route() = default;
};

class Port : public Route, public Host {
 public:
  // Homes

  // Locks the object's home, and admits its mail.
  virtual Home& lock(const Object& object) noexcept ACTIVO_DETAIL_LOCKS = 0;
  // Like lock(), in order to admit `message`. It may first move the object nearer to the sender.
  // Returns null, with nothing locked, if a shutdown refuses the message.
  virtual Home* lock_to_send(Message& message, unsigned how) noexcept ACTIVO_DETAIL_MAY_LOCK = 0;
  // Brings a worker to any new work, and tells the notices. The caller must keep the memory of an
  // object of this scheduler alive.
  virtual void unlock(Home& home) noexcept ACTIVO_DETAIL_UNLOCKS = 0;

  // The same as locking the message's home, calling its function of that name, and unlocking.
  virtual bool withdraw(Message& message) noexcept ACTIVO_DETAIL_NO_LOCK = 0;
  virtual void nudge(Timed& message) noexcept ACTIVO_DETAIL_NO_LOCK = 0;
  // This one does nothing once `future`, which is the call's, has been claimed.
  virtual bool set_priority(Message& call, const State& future, Priority level,
                            bool only_if_higher) noexcept ACTIVO_DETAIL_NO_LOCK = 0;

  // Home::describe(), unless `future`, which is the call's, has been claimed.
  virtual void describe(Message& call, const State& future, Obstacle& obstacle,
                        Watch& watch) ACTIVO_DETAIL_NO_LOCK = 0;

  // For Work::find_permits() of `work`, which needs a turn on `object`. `message` is for
  // Feature::find_permits(), or if it waits for room, Feature::find_permits_to_admit(). The search
  // for deadlocks calls this under its own lock, so it runs no callback.
  virtual void find_permits(Object& object, const State& work, Message* message, bool to_admit,
                            Permits& found, Watch* watch) ACTIVO_DETAIL_NO_LOCK = 0;

  // For a turn that `must_confirm`: the message is about to start, or else to fail. Returns false
  // if it has been withdrawn meanwhile.
  virtual bool confirm(Message& message, bool starts) noexcept ACTIVO_DETAIL_NO_LOCK = 0;

  WorkQueue& queue_for_alarm() noexcept {
    const Context& here = context();
    return here.place.host == this && here.own_queue ? *here.own_queue : first_queue();
  }
  // Has the alarm go off. Returns false if it has been cleared already, or if a shutdown refuses
  // it.
  virtual bool set_alarm(Alarm& alarm) noexcept ACTIVO_DETAIL_NO_LOCK = 0;
  // Returns true if the alarm was set, and now will not go off.
  virtual bool clear_alarm(Alarm& alarm) noexcept ACTIVO_DETAIL_NO_LOCK = 0;

  // Ends a message that a shutdown has refused, as `how` says. Returns false.
  virtual bool refuse(Message& message, unsigned how) noexcept ACTIVO_DETAIL_NO_LOCK = 0;
  // Hands the failure of a message with no future to the error handler.
  virtual void report_unseen(const std::exception_ptr& error,
                             const Object& object) noexcept ACTIVO_DETAIL_NO_LOCK = 0;

  // Objects

  // Objects keep their scheduler alive through an ObjectCount. There is one for each worker, so
  // that workers which make objects do not all write to the same count. While an ObjectCount has
  // references, it holds one reference to the scheduler.
  class alignas(2 * cache_line) ObjectCount {
   public:
    // Relaxed, because the thread that makes an object has a reference to the scheduler already.
    void retain() noexcept {
      if (references_.fetch_add(1, std::memory_order_relaxed) == 0) port->retain();
    }
    // This acq_rel pairs with itself, so the last thread to let go sees the other threads' writes.
    void release() noexcept {
      if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) port->release();
    }

    Port* port = nullptr;
    std::size_t home = 0;

   private:
    Atomic<std::size_t> references_{0};
  };

  virtual std::string name_of(const Object& object) const = 0;
  // What a call fails with that the object's shutdown, or the scheduler's, has refused.
  virtual std::exception_ptr stopped_error(const Object& object) const noexcept = 0;

  // Whether a worker other than the caller is in a turn of the object, whose home the caller has
  // locked.
  virtual bool has_turn(std::size_t /*worker*/, const Object& /*object*/) noexcept { return false; }

  // Chooses the first home of a new object.
  virtual ObjectCount& count_for_new_object() noexcept = 0;
  // The object's last proxy is gone.
  virtual void orphan(Object& object) noexcept ACTIVO_DETAIL_NO_LOCK = 0;
  // Called on the object's turn: an object with no proxy has one again.
  virtual void revive(Object& object) noexcept = 0;
  // Begins the shutdown of an object, or makes that stricter. Returns the future that ends after
  // the destructor.
  virtual Ref<Value<void>> close(Object& object, Phase phase) = 0;

  // Lists a flight whose fields have been set, and unlists it. The first is called on the object's
  // turn, and the second after the flight's state has ended.
  virtual void begin_flight(Flight& flight) noexcept ACTIVO_DETAIL_NO_LOCK = 0;
  virtual void end_flight(Flight& flight) noexcept ACTIVO_DETAIL_NO_LOCK = 0;

  // An errand keeps the object alive, even through a shutdown, for work that only something outside
  // activo can bring back. It begins on the turn of an object that has extras.
  virtual void begin_errand(Object& object) noexcept = 0;
  virtual void end_errand(Object& object) noexcept = 0;
  // Sends the message that comes back from an errand. It is refused only once no worker is left.
  virtual bool send_until_stopped(Message& message) noexcept = 0;

  std::string label;  // The scheduler's name, if any. It is set before any thread starts.

 protected:
  virtual WorkQueue& first_queue() noexcept = 0;

  Port(bool simulated, const FutureCode& table) noexcept
      : Route(*this, *this, table), Host(simulated) {}
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
