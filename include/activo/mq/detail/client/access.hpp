// How the rest of the queues' code makes a Queue or a Delivery, and reaches what is behind one.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

struct Access {
  template <class Handle, class Inside>
  static Handle wrap(Inside inside) noexcept {
    return Handle{std::move(inside)};
  }

  // Throws std::logic_error for a handle that has been moved from.
  template <class Handle>
  static const auto& inside(const Handle& handle) {
    handle.check();
    return handle.impl_;
  }

  template <class Handle>
  static bool is_empty(const Handle& handle) noexcept {
    return !handle.impl_;
  }

  static const char*& made_by(ManagedStore& store) noexcept { return store.made_by_; }
  static auto& simulation(ManagedStore& store) noexcept { return store.simulation_; }
};

// The simulated scheduler whose clock the store goes by, or null.
inline std::shared_ptr<const SchedulerView> simulation_of(Store& store) noexcept {
  ManagedStore* const managed = store.as_managed_store();
  return managed ? Access::simulation(*managed) : nullptr;
}

// `broker` names the kind of broker, as in "a PostgresBroker".
template <class Kind, class... Args>
std::shared_ptr<Kind> make_store(const char* broker, Args&&... args) {
  auto store = std::make_shared<Kind>(std::forward<Args>(args)...);
  Access::made_by(*store) = broker;
  return store;
}

template <class Kind>
Kind& store_as(Store& store, const char* broker) {
  ManagedStore* const managed = store.as_managed_store();
  if (managed && std::string_view{broker} == Access::made_by(*managed))
    return static_cast<Kind&>(*managed);
  throw std::invalid_argument{std::string{"activo::mq: the queue was not opened by "} + broker};
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
