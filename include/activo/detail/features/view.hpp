// Proxies to a base class that does not lie at the start of the instance.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "activo/detail/call/instance.hpp"
#include "activo/detail/features/ids.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The views that proxies to one object have. A message carries only the number of its view.
ACTIVO_DETAIL_ON_USE
class Views final : public Feature {
 public:
  // Returns the route for the view, which the object keeps for as long as its memory lasts.
  static Route& route_for(Object& object, View view) {
    const Locked home{object};
    const Extras& extras = home->extras_of(object);
    if (!extras.find(views_id)) home->add_feature(object, std::make_unique<Views>());
    auto& all = static_cast<Views*>(extras.find(views_id))->routes_;
    for (const auto& known : all) {
      if (known->view->find == view.find && known->view->derived == view.derived) return *known;
    }
    if (all.size() == 255)
      throw std::length_error("activo: an object's proxies can be converted in at most 255 ways");
    return *all.emplace_back(std::make_unique<Way>(*extras.route, view, all.size() + 1));
  }

  Views() noexcept : Feature(views_id, hears_turn) {}

 private:
  class Way final : public Route {
   public:
    Way(Route& next, View seen, std::size_t number) noexcept
        : Route(&next), next_(next), view_(seen) {
      view = &view_;
      view_number = static_cast<std::uint8_t>(number);
    }

    bool send(Message& message, unsigned how) noexcept override {
      message.view = view_number;
      return next_.send(message, how);
    }

   private:
    Route& next_;
    const View view_;
  };

  void on_turn(Home& /*home*/, Turn& turn) noexcept override {
    if (turn.message->view != 0) turn.view = routes_[turn.message->view - 1U]->view;
  }

  std::vector<std::unique_ptr<Way>> routes_;
};

template <class Derived, class Base, class = void>
inline constexpr bool is_virtual_base = true;
template <class Derived, class Base>
inline constexpr bool is_virtual_base<
    Derived, Base,
    std::void_t<decltype(static_cast<const volatile Derived*>(std::declval<Base*>()))>> = false;

// Turns a handle to Derived into one to Base. This function does not read the instance, which may
// not be built yet, or may have been destroyed.
template <class Base, class Derived, class AnyHandle>
AnyHandle as_base(AnyHandle handle) {
  if (!handle.get()) return handle;
  Object& object = *handle.get();
  const View* const derived = handle.route().view;
  if constexpr (!is_virtual_base<Derived, Base>) {
    const volatile Base* const base = static_cast<Derived*>(InstanceOf<Derived>::address(object));
    if (!derived && base == InstanceOf<Base>::address(object)) return handle;
  }
  constexpr auto find = [](Object& target, const View* outer) noexcept -> void* {
    const Base* const base = std::addressof(InstanceOf<Derived>::in(target, outer));
    return const_cast<std::remove_cv_t<Base>*>(base);
  };
  handle.set_route(Views<Later<void, Base>>::route_for(object, {find, derived}));
  return handle;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
