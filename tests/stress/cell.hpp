// The object, the argument and the servant of the stress rounds. Each checks how it is treated.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <activo/activo.hpp>

#include "stress/expect.hpp"
#include "support/counted.hpp"

namespace stress {

using namespace activo;

// What a sender knows of one call.
struct Ticket {
  Count runs;
  Count continued;
  bool throws = false;
  bool guarded = false;
  Clock::time_point not_before{};
  long* line = nullptr;  // The number of the last call that this one must follow.
  long number = 0;
};

struct Cell : Counted {
  ~Cell() { expect(inside.get() == 0, "an object outlives its calls"); }

  long serve(Ticket* ticket, const Counted& /*argument*/) {
    expect(inside.add() == 0, "an object runs one call at a time");
    expect(ticket->runs.add() == 0, "a call runs once");
    expect(!ticket->guarded || open, "a guard holds its call");
    expect(detail::clock_now() >= ticket->not_before, "a delayed call is not early");
    if (ticket->line) {
      expect(std::exchange(*ticket->line, ticket->number) < ticket->number, "order is kept");
    }
    ++served;
    detail::yield();
    inside.add(-1);
    if (ticket->throws) throw Planned{};
    return ticket->number;
  }

  void set_open(bool value) { open = value; }
  bool is_open() const { return open; }

  Count inside;
  long served = 0;
  bool open = false;
};

// A cell that is reached through a base class at an offset.
struct Wall {
  long thickness = 0;
};
struct WalledCell : Wall, virtual Cell {
  explicit WalledCell(bool fails) {
    if (fails) throw Planned{};
    expect(this_call::self<WalledCell>() && this_call::object_name() == "walled",
           "a constructor knows its object");
  }
};

// It keeps state with no lock, so ThreadSanitizer sees any two calls that overlap.
struct TakingTurns {
  std::int64_t rank(const MessageInfo& /*info*/) { return ++given % 5; }
  void started(const MessageInfo& /*info*/, std::int64_t /*rank*/) {
    expect(++starts <= given, "no more start than were ranked");
  }
  std::int64_t given = 0;
  std::int64_t starts = 0;
};

// Counts to `goal`, with each number as a partial, and with waits and failures on the way.
class Climb : public Servant<long, long>, Counted {
 public:
  static constexpr long goal = 5;

  explicit Climb(std::uint64_t plan) : plan_(plan) {}

  Step<long, long> invoke(StepContext& step) override {
    expect(height_ <= goal, "no step follows the last");
    const std::uint64_t choice = std::exchange(plan_, plan_ / 8) % 8;
    if (choice == 1) throw Planned{};
    if (choice == 2) return more_after(std::chrono::microseconds{30});
    if (choice == 3) return more_when(ready_future());
    if (++height_ > goal) return done(goal);
    step.report(static_cast<std::uint64_t>(height_), static_cast<std::uint64_t>(height_) * 2);
    return more(height_);
  }

 private:
  std::uint64_t plan_;
  long height_ = 0;
};

}  // namespace stress
