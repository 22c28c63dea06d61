// The whole kernel. Under ACTIVO_SEPARATE_COMPILATION, only <activo/src.hpp> includes this.
#pragma once

#include <cstddef>
#include <cstdint>

#include "activo/detail/future/definitions.hpp"
#include "activo/detail/kernel/manual_driver.hpp"
#include "activo/detail/kernel/thread_driver.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class Unused>
Kernel start_threads(std::size_t workers, const OrderMaker& strategy, const Setup& setup) {
  const auto driver = make_ref<ThreadDriver<Unused>>(workers, strategy);
  driver->label = setup.name;
  driver->start(setup);
  return {driver, driver.get(), nullptr};
}

template <class Unused>
Kernel make_manual(const OrderMaker& strategy, bool simulated, std::uint64_t seed,
                   std::string_view name) {
  const auto driver = make_ref<ManualDriver<Unused>>(strategy, simulated, seed);
  driver->label = name;
  return {driver, driver.get(), driver.get()};
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
