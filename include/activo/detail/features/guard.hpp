// when(guard): a message that starts only while its guard is true.
//
// The guard is asked inside the message's run(), so the answer is always fresh. After a no, the
// message waits in the object's feature Guards, which held_by_guard.hpp has.
#pragma once

#include <exception>
#include <functional>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include "activo/detail/call/head.hpp"
#include "activo/detail/call/instance.hpp"
#include "activo/detail/features/guard_key.hpp"
#include "activo/detail/features/ids.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class T, class Guard>
bool ask([[maybe_unused]] Guard& guard, [[maybe_unused]] const T& subject) {
  constexpr bool fits = std::is_invocable_v<Guard&, const T&>;
  static_assert(fits || std::is_same_v<Guard, NoGuard>,
                "activo: a guard must be a const member function, or take a const T&");
  if constexpr (fits) {
    return static_cast<bool>(std::invoke(guard, subject));
  } else {
    return true;
  }
}

// A message's option for `guards_id` is its GuardKey.
inline GuardKey guard_key_of(Message& message) noexcept {
  GuardKey key;
  if (message.is(Message::tentative)) message.read_option(guards_id, &key);
  return key;
}

// Defined in held_by_guard.hpp, for Message::on_declined() once the message's guard has said no.
// Returns false if there is no memory to hold it. It then gets another turn, in which it must fail
// unless its guard says yes.
ACTIVO_DETAIL_ON_USE
bool hold_for_guard(Home& home, Message& message) noexcept;

// For a tentative message whose guard has not said no. Returns false if the message has been
// withdrawn meanwhile.
ACTIVO_DETAIL_INLINE bool confirm(const Turn* turn, Message& message, bool starts) noexcept {
  return !turn || !turn->must_confirm || message.object->port().confirm(message, starts);
}

template <class Base, class Guard>
class WithGuard : public Base {
 protected:
  template <class Given>
  ACTIVO_DETAIL_INLINE WithGuard(Object* to, const Host* host, Given& options)
      : Base(to, host, options), guard_(std::move(options.guard)) {
    this->traits |= Message::tentative;
  }
  ~WithGuard() = default;

  template <class T>
  ACTIVO_DETAIL_INLINE bool may_start(Object& runner, const Turn* turn, Ran& ran) noexcept {
    std::exception_ptr error;
    try {
      if (!ask(*guard_, InstanceOf<T>::in(runner, turn, *this))) {
        if (!can_wait_)
          throw std::bad_alloc{};  // There was no memory to hold it after its last no.
        ran = {FutureState::pending, Ran::Then::declined};
        return false;
      }
      if constexpr (std::is_base_of_v<Timed, Base>) {
        if (this->expires && this->facts.deadline <= this->object->port().now())
          std::rethrow_exception(timeout_error(*this->object));
      }
      if (confirm(turn, *this, true)) return true;
    } catch (...) {
      error = std::current_exception();
      if (!confirm(turn, *this, false)) error = nullptr;
    }
    ran = end_unstarted(error);
    return false;
  }

  void drop_options() noexcept {
    if constexpr (!std::is_trivially_destructible_v<Guard>) guard_.reset();
  }

  void read_option(FeatureId feature, void* out) noexcept override {
    if (feature == guards_id) *static_cast<GuardKey*>(out) = GuardKey::of(*guard_, this->view);
  }

 private:
  ACTIVO_DETAIL_RARE Ran end_unstarted(std::exception_ptr& error) noexcept {
    const FutureState status = error ? FutureState::failed : FutureState::cancelled;
    this->discard(std::exchange(error, nullptr));
    return {status, Ran::Then::unrun};
  }

  void on_declined(Home& home) noexcept override {
    can_wait_ = hold_for_guard<Later<void, Guard>>(home, *this);
  }

  std::optional<Guard> guard_;
  bool can_wait_ = true;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
