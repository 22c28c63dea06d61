// The part of a message that its options call for. Each option that a feature implements adds a
// class of that feature's, which overrides the members of BasicHead that it needs to.
#pragma once

#include <algorithm>
#include <type_traits>

#include "activo/detail/call/call_options.hpp"
#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Gives a message the times and the tag that it has room for.
inline void apply(const OptionValues& /*values*/, const Host& /*host*/,
                  Message& /*message*/) noexcept {}

inline void apply(const OptionValues& values, const Host& /*host*/, Detailed& message) noexcept {
  message.facts.tag = values.tag;
}

ACTIVO_DETAIL_INLINE void apply(const OptionValues& values, const Host& host,
                                Timed& message) noexcept {
  const bool is_delayed = values.delay > Clock::duration::zero();
  const Clock::time_point now = is_delayed || values.timeout != endless ? host.now() : never;
  if (is_delayed) message.due = later(now, values.delay);
  message.facts.deadline = (std::min)(values.deadline, later(now, values.timeout));
  message.expires = message.facts.deadline != never;
  message.facts.tag = values.tag;
}

// `Core` is Message, Detailed or Timed.
template <class Core>
class BasicHead : public Core {
 public:
  // Whether the call has a permit whose feature leaves it to the calls to notice a deadlock. Such a
  // head has on_possible_cycle(State&).
  static constexpr bool watches_for_cycles = false;

  // Gives the object what such a message needs. This is called before the message is made.
  static void prepare([[maybe_unused]] Object& to) {
    if constexpr (std::is_same_v<Core, Timed>) to.need_extras();
  }

 protected:
  template <class Given>
  ACTIVO_DETAIL_INLINE BasicHead(Object* to, const Host* host, Given& options) noexcept
      : Core(to, options.values.priority) {
    if constexpr (!std::is_same_v<Core, Message>) apply(options.values, *host, *this);
  }
  ~BasicHead() = default;

  // Whether the message is to start on the T that has the turn. If not, run() must return `ran`.
  template <class T>
  static constexpr bool may_start(Object& /*runner*/, const Turn* /*turn*/, Ran& /*ran*/) noexcept {
    return true;
  }

  // Destroys the user's values in the options. Calling this again does nothing.
  void drop_options() noexcept {}
};

template <class Base, class Guard>
class WithGuard;
template <class Base>
class WithReplace;
template <class Base>
class WithKey;

template <class Base>
class Interleaving : public Base {
 public:
  bool is_exempt() const noexcept final { return true; }

 protected:
  using Base::Base;
  ~Interleaving() = default;
};

template <unsigned Kinds, class Guard>
struct HeadFor {
  template <unsigned Kind, class With, class Without>
  using If = std::conditional_t<(Kinds & Kind) != 0, With, Without>;

  using Basic = BasicHead<If<has_delay | has_deadline, Timed, If<has_tag, Detailed, Message>>>;
  using Limited = If<has_interleave, Interleaving<Basic>, Basic>;
  using Guarded = If<has_guard, WithGuard<Limited, Guard>, Limited>;
  using Replacing = If<has_replace, WithReplace<Guarded>, Guarded>;
  using Type = If<has_key, WithKey<Replacing>, Replacing>;
};

template <unsigned Kinds, class Guard>
using Head = typename HeadFor<Kinds, Guard>::Type;

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
