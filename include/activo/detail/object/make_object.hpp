// Making an object: with its instance built here, or later on its scheduler.
#pragma once

#include <exception>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "activo/detail/object/send.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class... Args>
inline constexpr bool starts_with_settings = false;
template <class First, class... Rest>
inline constexpr bool starts_with_settings<First, Rest...> =
    std::is_same_v<std::decay_t<First>, ObjectOptions>;

template <class T, class... Args>
Handle make_object(ObjectHost& host, Args&&... args) {
  return Handle{*new (host) Instance<T>(host, std::forward<Args>(args)...)};
}

template <class T, class First, class... Args,
          class = std::enable_if_t<starts_with_settings<First>>>
Handle make_object(ObjectHost& host, First&& options, Args&&... args) {
  Handle handle{*new (host) Instance<T>(host, std::forward<Args>(args)...)};
  handle.configure(options);
  return handle;
}

// An object with no instance, which only gives turns or timers to the library's own messages. The
// object is named after the class `Name`.
template <class Name>
class EmptyObject final : public Object {
 public:
  static Handle make(ObjectHost& host) { return Handle{*new (host) EmptyObject(host)}; }

 private:
  explicit EmptyObject(ObjectHost& scheduler) noexcept : Object(scheduler) {}

  void destroy_instance() noexcept override {}
  std::string_view class_name() const noexcept override { return type_name<Name>(); }
};

// A constructor as a callable, so that its arguments are kept as a call's are.
template <class T>
struct Construct {
  template <class... Passed, class = std::enable_if_t<can_build<T, Passed...>>>
  void operator()(Object& object, Passed&&... passed) const {
    InstanceOf<T>::build(object, std::forward<Passed>(passed)...);
  }
};

template <class Bound>
class BuilderOf final : public Builder {
 public:
  template <class... Given>
  explicit BuilderOf(std::in_place_t in_place, Given&&... given)
      : bound_(in_place, std::forward<Given>(given)...) {}

  void build(Object& object) override { bound_(object); }

 private:
  Bound bound_;
};

// A message that does nothing. Sending one gives its object a turn.
class EmptyMessage final : public Message, public Pooled<EmptyMessage> {
  Ran run(Target& /*object*/) noexcept override {
    dispose();
    return {FutureState::succeeded};
  }
  void abort(std::exception_ptr /*error*/) noexcept override {}
  void dispose() noexcept override { delete this; }
};

// An object counts as built until its extras say otherwise. So the handle is made only after the
// extras have been added, or a failure in between would destroy an instance that was never built.
template <class T>
Handle make_unbuilt(ObjectHost& host, const ObjectOptions& options,
                    std::unique_ptr<Builder> builder) {
  Ref<Object> object = Ref<Object>::adopt(new (host) Instance<T>(Unbuilt{}, host));
  std::unique_ptr<ObjectExtras> extras = Handle::extras_for(*object, options, nullptr);
  extras->builder = std::move(builder);
  extras->is_unbuilt = true;
  extras->is_plain = false;
  host.add_extras(std::move(extras));
  Handle handle{*object.leak()};
  std::unique_ptr<MessageOptions> extra{
      handle.needs_options() ? new_plain_options(handle.object(), nullptr) : nullptr};
  // The scheduler builds the object before the first message whose turn comes. This message makes
  // sure that there is such a message.
  Message& message = *new EmptyMessage;
  handle.object().extras()->build_message = &message;
  send_with(extra.release(), message, handle.object(), default_priority(), false, false);
  return handle;
}

template <class T, class... Args>
Handle make_object_async(ObjectHost& host, const ObjectOptions& options, Args&&... args) {
  using Binding = BindingFor<Object, Construct<T>, Args...>;
  if constexpr (check_storable<Args...>()) {
    static_assert(Binding::callable,
                  "activo: the class has no constructor that takes these arguments, which are kept "
                  "as a call's are, so a non-const reference needs std::ref");
    if constexpr (Binding::callable) {
      return make_unbuilt<T>(host, options,
                             std::make_unique<BuilderOf<typename Binding::Bound>>(
                                 std::in_place, Construct<T>{}, std::forward<Args>(args)...));
    }
  }
  return {};
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
