// What a proxy is without its type: a counted reference to an object, and the way to send to it.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "activo/detail/scheduler/dispatcher.hpp"
#include "activo/options.hpp"

namespace activo::detail {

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
class GuardedOptionsFor final : public MessageOptions, public Pooled<GuardedOptionsFor<T, Guard>> {
 public:
  GuardedOptionsFor(Object& target, Guard&& guard)
      : MessageOptions(target), guard_(std::move(guard)) {
    guarded = true;
  }

  GuardKey guard_key() const noexcept override { return GuardKey::of(*guard_); }
  bool allows() override { return ask(*guard_, Instance<T>::in(object)); }
  void drop_guard() noexcept override { guard_.reset(); }

 private:
  std::optional<Guard> guard_;
};

class Handle {
 public:
  Handle() = default;

  // Takes over a proxy count that the object has already.
  explicit Handle(Object& object) noexcept : object_(&object) {
    if (!object.extras() || !object.extras()->capacity) direct_ = &dispatcher();
  }

  Handle(const Handle& other) noexcept : object_(other.object_), direct_(other.direct_) {
    if (object_) object_->add_proxy();
  }
  Handle(Handle&& other) noexcept
      : object_(std::exchange(other.object_, nullptr)),
        direct_(std::exchange(other.direct_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(object_, other.object_);
    std::swap(direct_, other.direct_);
    return *this;
  }
  ~Handle() {
    if (!object_ || !object_->drop_proxy()) return;
    const Ref<Object> shell = Ref<Object>::share(object_);
    dispatcher().orphan(*shell);
  }

  explicit operator bool() const noexcept { return object_ != nullptr; }
  Object& object() const noexcept { return *object_; }
  Dispatcher& dispatcher() const noexcept { return Dispatcher::of(*object_); }

  // The dispatcher, if a call with no options needs no MessageOptions. Having it here keeps a
  // sender off the object's memory, which its worker writes.
  Dispatcher* direct() const noexcept { return direct_; }

  // Only on the first handle, before it is shared.
  void configure(const ObjectOptions& options, PoolMembers* crew = nullptr) {
    auto extras = std::make_unique<ObjectExtras>(*object_);
    extras->crew = crew;
    extras->name = options.name_;
    if (options.capacity_ > 0) {
      extras->capacity =
          std::make_unique<CountedCapacity>(options.capacity_, options.overflow_, object_->place());
      direct_ = nullptr;
    }
    dispatcher().add_annex(std::move(extras));
  }

 private:
  Object* object_ = nullptr;
  Dispatcher* direct_ = nullptr;
};

template <class T>
struct KeyedTermsFor;  // In crew.hpp.

inline void apply(const OptionValues& options, MessageOptions& terms) {
  Dispatcher::of(terms.object).annex_of(terms.object);
  const bool delayed = options.delay > Clock::duration::zero();
  const Clock::time_point now =
      delayed || options.timeout != endless ? terms.object.host().now() : never;
  if (delayed) terms.due = later(now, options.delay);
  terms.deadline = (std::min)(options.deadline, later(now, options.timeout));
  terms.expires = terms.deadline != never;
  terms.tag = options.tag;
}

template <class T, unsigned Kinds, class Guard>
std::unique_ptr<MessageOptions> make_options(Object& object, Options<Kinds, Guard>& options) {
  std::unique_ptr<MessageOptions> terms;
  if constexpr ((Kinds & has_key) != 0) {
    terms = KeyedTermsFor<T>::make(object, options.values.key);
  } else if constexpr ((Kinds & has_guard) != 0) {
    terms = std::make_unique<GuardedOptionsFor<T, Guard>>(object, std::move(options.guard));
  } else {
    terms = std::make_unique<PlainOptions>(object);
  }
  apply(options.values, *terms);
  return terms;
}

// Takes a slot for a message if its object has a capacity. Returns the reason if it gets none.
inline std::exception_ptr take_slot(MessageOptions& terms) noexcept {
  Capacity* const capacity = terms.object.extras()->capacity.get();
  if (!capacity) return nullptr;
  try {
    std::exception_ptr refusal;
    terms.lane.store(capacity->enter(terms.guard_key(), terms.deadline, refusal),
                     std::memory_order_relaxed);
    return refusal;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace activo::detail
