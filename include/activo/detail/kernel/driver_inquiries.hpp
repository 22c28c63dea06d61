// What a Driver does for shutdowns: it answers the questions of any shutdown's Inquiry, and makes
// the inquiries of its own. Any thread may call these functions, and holds no lock when it does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <new>
#include <string>

#include "activo/detail/kernel/driver.hpp"
#include "activo/detail/kernel/inquiry.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Holds the locks that a shutdown's findings are under: an object's home's, or with null all.
template <class Unused>
class ACTIVO_DETAIL_CLANG(scoped_lockable) Driver<Unused>::FindingsLock {
 public:
  FindingsLock(Driver& driver, Object* closing) noexcept ACTIVO_DETAIL_LOCKS ACTIVO_DETAIL_UNCHECKED
      : findings(closing ? *closing->extras()->findings : driver.shutdown_.findings),
        driver_(driver),
        home_(closing ? &driver.queues_.lock_home(*closing) : nullptr) {
    home_ ? home_->collect() : driver.queues_.lock_all();
  }
  FindingsLock(const FindingsLock&) = delete;
  FindingsLock& operator=(const FindingsLock&) = delete;
  ~FindingsLock() ACTIVO_DETAIL_CLANG(release_capability()) ACTIVO_DETAIL_UNCHECKED {
    home_ ? driver_.unlock_and_wake(*home_) : driver_.unlock_all();
  }

  WorkQueue& home() const noexcept { return *home_; }

  Findings& findings;

 private:
  Driver& driver_;
  WorkQueue* home_;
};

template <class Unused>
ACTIVO_DETAIL_RARE State* Driver<Unused>::pin_hidden_input(State& state, Watch& watch) {
  Obstacle obstacle;
  state.describe(obstacle, watch);
  return obstacle.behind;
}

template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::set_stalled(Stall& stall, bool stalled) noexcept {
  const FindingsLock locked{*this, nullptr};
  shutdown_.set_stalled(stall, stalled);
  if (stalled && locked.findings.answer != Findings::Answer::goes_on) locked.findings.doubt();
}

template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::survey(Object* closing, Survey& survey, bool is_for_other) {
  const FindingsLock locked{*this, closing};
  survey.phase = closing ? closing->phase() : phase();
  closing ? Closing::survey_alone(*closing->extras(), survey) : shutdown_.survey(queues_, survey);
  // The other shutdown will now wait for this one, which must therefore look for a cycle itself.
  if (is_for_other && survey.is_busy) locked.findings.doubt();
}

template <class Unused>
void Driver<Unused>::note_cycle(Object* closing) noexcept {
  revise(closing, &Findings::note_cycle);
}

template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::revise(Object* closing,
                                               void (Findings::*change)() noexcept) noexcept {
  const FindingsLock locked{*this, closing};
  (locked.findings.*change)();
  if (closing && !shutdown_.has_stopped()) locked.home().reconsider(*closing);
}

// Makes an Inquiry for the shutdown of `closing`, or with null for the scheduler's own.
template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::inquire(Object* closing) noexcept {
  std::unique_ptr<Watch> watch;
  std::uint64_t turns = 0;
  Findings::Answer answer = Findings::Answer::stuck;
  try {
    watch = std::make_unique<Watch>(
        [driver = Ref<Driver>::share(this), object = Ref<Object>::share(closing)] {
          driver->revise(object.get(), &Findings::doubt);
        });
    answer = Inquiry<Unused>{{this, closing}, *watch}.run(turns);
  } catch (const std::bad_alloc&) {
    // It is better to ask again than to cancel work that could go on.
    answer = Findings::Answer::unknown;
    sleep_for(spin_time);
  }
  const FindingsLock locked{*this, closing};
  locked.findings.finish_asking(watch && !watch->has_rung() ? answer : Findings::Answer::unknown,
                                turns);
  locked.findings.watch.swap(watch);
  if (closing) locked.home().reconsider(*closing);
}

template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::tell_what_keeps(Object* closing) noexcept {
  try {
    const std::string names = closing ? "'" + closing->name() + "'" : names_of_busy_objects();
    std::fprintf(stderr, "activo: a shutdown%s has lasted for %d seconds, and is waiting for %s\n",
                 label.empty() ? "" : (" on '" + label + "'").c_str(),
                 static_cast<int>(long_shutdown.count()), names.c_str());
  } catch (const std::bad_alloc&) {  // The shutdown does not depend on it.
  }
}

// The objects that are running, are next to run, or have work that waits.
template <class Unused>
std::string Driver<Unused>::names_of_busy_objects() {
  constexpr std::size_t most = 10;
  std::size_t count = 0;
  std::string text;
  const FindingsLock locked{*this, nullptr};
  const auto add = [&](const Object* object) {
    // An object with no limit to its width is nothing that the user knows by name.
    if (!object || object->width() == Object::unlimited || count == most) return;
    const std::string name = "'" + object->name() + "'";
    if (text.find(name) != std::string::npos) return;
    text += (text.empty() ? "" : ", ") + name;
    ++count;
  };
  for (WorkQueue& queue : queues_) {
    add(queue.ready.latest());
    if (const Message* const next = queue.ready.front()) add(next->object);
    for (const Extras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
      if (at->object.load() > 0 || at->errands > 0 || Closing::has_waiting_work(*at))
        add(&at->object);
    }
  }
  return text.empty() ? "a destructor or a continuation" : text;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
