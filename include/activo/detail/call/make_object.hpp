// Making an object, and giving it the features that its options ask for.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "activo/detail/base/access.hpp"
#include "activo/detail/call/handle.hpp"
#include "activo/detail/call/instance.hpp"
#include "activo/strategies.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

class ObjectOptions;

namespace detail {

// What an ObjectOptions holds. Each of its members that needs a feature sets the function which
// adds that, so a program compiles only the features that it asks for.
struct ObjectSettings {
  using AddFeature = void (*)(Home& home, Object& object, const ObjectSettings& settings);

  std::string name;
  std::size_t capacity = 0;
  int overflow = 0;
  std::size_t max_in_flight = 0;
  SortStrategy strategy;
  // A feature's route goes in front of those of the earlier ones.
  AddFeature add_order = nullptr;
  AddFeature add_capacity = nullptr;
  AddFeature add_inheritance = nullptr;
  AddFeature add_limit = nullptr;
};

// Defined in features/flight_limit.hpp.
ACTIVO_DETAIL_ON_USE
void add_flight_limit(Home& home, Object& object, const ObjectSettings& settings);

// Call this only on an object's first handle, before that handle is shared.
template <class Options>
void configure(Handle& handle, const Options& options) {
  const ObjectSettings& settings = Access::peek(options);
  Object& object = handle.object();
  const Locked home{object};
  home->extras_of(object).name = settings.name;
  for (const auto add :
       {settings.add_order, settings.add_capacity, settings.add_inheritance, settings.add_limit}) {
    if (add) add(*home, object, settings);
  }
  handle.set_route(object.route());
}

template <class... Args>
inline constexpr bool starts_with_settings = false;
template <class First, class... Rest>
inline constexpr bool starts_with_settings<First, Rest...> =
    std::is_same_v<std::decay_t<First>, ObjectOptions>;

template <class T, class... Args>
Handle make_object(Port& port, Args&&... args) {
  return Handle{*new (port) Instance<T>(port, std::forward<Args>(args)...), port};
}

template <class T, class First, class... Args,
          class = std::enable_if_t<starts_with_settings<First>>>
Handle make_object(Port& port, First&& options, Args&&... args) {
  Handle handle{*new (port) Instance<T>(port, std::forward<Args>(args)...), port};
  configure(handle, options);
  return handle;
}

// An object with no instance, which only gives turns or timers to the library's own messages. The
// object is named after the class `Name`.
template <class Name>
class EmptyObject final : public Object {
 public:
  static Handle make(Port& scheduler, std::size_t turns = 1) {
    return Handle{*new (scheduler) EmptyObject(scheduler, turns), scheduler};
  }

 private:
  EmptyObject(Port& scheduler, std::size_t turns) noexcept : Object(scheduler, turns) {}

  void destroy_instance() noexcept override {}
  std::string_view class_name() const noexcept override { return type_name<Name>(); }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
