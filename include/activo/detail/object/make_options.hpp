// Turns what with(...) returned into the MessageOptions of one message.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "activo/detail/message/call_options.hpp"
#include "activo/detail/object/instance.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class PlainOptions final : public MessageOptions, public Pooled<PlainOptions> {
 public:
  using MessageOptions::MessageOptions;
};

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

template <class T, class Guard>
class GuardedOptions final : public MessageOptions, public Pooled<GuardedOptions<T, Guard>> {
 public:
  GuardedOptions(Target& to, Guard&& given) : MessageOptions(to), asked_(*this, std::move(given)) {
    guard = &asked_;
  }

 private:
  struct Asked final : MessageGuard {
    Asked(MessageOptions& of, Guard&& given) : options(of), predicate(std::move(given)) {
      is_shared = key().shared;
    }

    GuardKey key() const noexcept override {
      return GuardKey::of(*predicate, options.rare ? options.rare->view : nullptr);
    }
    bool allows() override {
      return ask(*predicate, InstanceOf<T>::in_by_options(options.target, options));
    }
    void drop() noexcept override { predicate.reset(); }

    MessageOptions& options;
    std::optional<Guard> predicate;
  };

  Asked asked_;
};

ACTIVO_DETAIL_RARE inline void add_extras(Object& object) {
  object.host().add_extras(std::make_unique<ObjectExtras>(object));
}

// Sets the times and the tag, and gives the object the extras that such a message needs.
ACTIVO_DETAIL_NOINLINE inline void apply(const OptionValues& values, const View* view,
                                         MessageOptions& options) {
  Object& object = object_of(options);
  if (!object.extras()) add_extras(object);
  if (view) options.need_rare().view = view;
  if (object.extras()->own_order) options.need_rare().has_own_order = true;
  const bool delayed = values.delay > Clock::duration::zero();
  const Clock::time_point now = delayed || values.timeout != endless ? object.host().now() : never;
  if (delayed) options.due = later(now, values.delay);
  options.deadline = (std::min)(values.deadline, later(now, values.timeout));
  options.expires = options.deadline != never;
  options.tag = values.tag;
}

// Makes options for a message that needs them although its sender gave none. The caller owns the
// result.
ACTIVO_DETAIL_NOINLINE inline MessageOptions* new_plain_options(Object& object, const View* view) {
  std::unique_ptr<MessageOptions> options{new PlainOptions(object)};
  apply({}, view, *options);
  return options.release();
}

template <class T, unsigned Kinds, class Guard>
std::unique_ptr<MessageOptions> make_options(Object& object, const View* view,
                                             Options<Kinds, Guard>& given) {
  std::unique_ptr<MessageOptions> options;
  if constexpr ((Kinds & has_key) != 0) {
    options = object.extras()->members->make_keyed(given.values.key);
  } else if constexpr ((Kinds & has_guard) != 0) {
    options = std::make_unique<GuardedOptions<T, Guard>>(object, std::move(given.guard));
  } else {
    options = std::make_unique<PlainOptions>(object);
  }
  apply(given.values, view, *options);
  if constexpr ((Kinds & has_replace) != 0) {
    options->need_rare().replaces = true;
    options->rare->replace_key = given.values.replace_key;
  }
  return options;
}

template <unsigned Kinds, class Guard>
Priority priority_of(const Options<Kinds, Guard>& given) noexcept {
  return (Kinds & has_priority) != 0 ? given.values.priority : default_priority();
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
