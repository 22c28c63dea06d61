// make_active_async: an object whose constructor runs on its scheduler.
//
// The constructor is a message. It takes the first turn that comes for any message of the object,
// so no strategy needs to know that it must come before all calls.
#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "activo/detail/call/arguments.hpp"
#include "activo/detail/call/make_object.hpp"
#include "activo/detail/features/ids.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class Unbuilt final : public Feature {
 public:
  explicit Unbuilt(Extras& extras) noexcept
      : Feature(construction_id, hears_turn), extras_(extras) {}

  // Takes over `constructor`.
  void send(Message& constructor, Route& route) noexcept {
    constructor_ = &constructor;
    if (route.send(constructor, Route::inherits | Route::is_internal)) return;
    constructor.discard();
    constructor_ = nullptr;
    extras_.failure = extras_.object.stopped_error();
    extras_.failures_told = 1;
  }

 private:
  void on_turn(Home& home, Turn& turn) noexcept override {
    if (constructor_ && turn.message != constructor_ && !turn.is_off) {
      home.push_ready(*std::exchange(turn.message, constructor_));
      home.unlink(*constructor_);
    }
    if (turn.message == constructor_) {
      constructor_ = nullptr;
    } else if (extras_.failure && !turn.is_off && !turn.message->has(Message::doomed)) {
      turn.is_off = true;
      turn.error = &extras_.failure;
      ++extras_.failures_told;
    }
  }

  Extras& extras_;
  Message* constructor_ = nullptr;  // Until its turn comes.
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
class Constructor final : public Message {
 public:
  template <class... Given>
  explicit Constructor(Object& to, Given&&... given)
      : Message(&to, Priority::normal), bound_(std::in_place, std::forward<Given>(given)...) {}

 private:
  Ran run(Object& /*runner*/, Turn* /*turn*/) noexcept override {
    Extras& extras = *object->extras();
    try {
      bound_(*object);
      extras.has_instance = true;
    } catch (...) {
      extras.failure = std::current_exception();
    }
    dispose();
    return {extras.failure ? FutureState::failed : FutureState::succeeded};
  }
  void abort(std::exception_ptr&& /*error*/) noexcept override {}
  void dispose() noexcept override { delete this; }

  Bound bound_;
};

// An object counts as built until its extras say otherwise. So the handle is made only after that,
// or a failure in between would destroy an instance that was never built.
template <class T>
Handle make_unbuilt(Port& port) {
  Ref<Object> object = Ref<Object>::adopt(new (port) Instance<T>(WithoutInstance{}, port));
  object->need_extras().has_instance = false;
  return Handle{*object.leak(), port};
}

template <class T, class... Args>
Handle make_object_async(Port& port, const ObjectOptions& options, Args&&... args) {
  using Binding = BindingFor<Object, Construct<T>, Args...>;
  if constexpr (check_storable<Args...>()) {
    static_assert(Binding::callable,
                  "activo: the class has no constructor that takes these arguments, which are kept "
                  "as a call's are, so a non-const reference needs std::ref");
    if constexpr (Binding::callable) {
      Handle handle = make_unbuilt<T>(port);
      configure(handle, options);
      Object& object = handle.object();
      auto added = std::make_unique<Unbuilt<Later<void, T>>>(*object.extras());
      auto& unbuilt = *added;
      Locked { object } -> add_feature(object, std::move(added));
      unbuilt.send(*new Constructor<typename Binding::Bound>(object, Construct<T>{},
                                                             std::forward<Args>(args)...),
                   handle.route());
      return handle;
    }
  }
  return {};
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
