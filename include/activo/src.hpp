// The scheduler and the brokers, for a program that defines ACTIVO_SEPARATE_COMPILATION in all its
// files. Include it in exactly one of them, after the header of each database's broker that the
// program uses. A program that links activo::compiled does not include it.
#pragma once

#ifndef ACTIVO_SEPARATE_COMPILATION
#error "activo: define ACTIVO_SEPARATE_COMPILATION in every file to use <activo/src.hpp>"
#endif

#include "activo/mq/memory_broker.hpp"
#include "activo/mq/partitioned_broker.hpp"

// The definitions of what the headers above declare.
#include "activo/detail/call/call_future.hpp"
#include "activo/detail/features/flight_limit.hpp"
#include "activo/detail/features/held_by_guard.hpp"
#include "activo/detail/features/kept_members.hpp"
#include "activo/detail/features/lateness.hpp"
#include "activo/detail/kernel/definitions.hpp"
#include "activo/mq/detail/src/memory.hpp"
#include "activo/mq/detail/src/partitioned.hpp"
#ifdef ACTIVO_DETAIL_WITH_SQLITE
#include "activo/mq/detail/src/sqlite.hpp"
#endif
#ifdef ACTIVO_DETAIL_WITH_POSTGRES
#include "activo/mq/detail/src/postgres.hpp"
#endif

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template class Work<>;
template Kernel start_threads<>(std::size_t workers, const OrderMaker& strategy,
                                const Setup& setup);
template Kernel make_manual<>(const OrderMaker& strategy, bool simulated, std::uint64_t seed,
                              std::string_view name);
template bool hold_for_guard<>(Home& home, Message& message) noexcept;
template void add_flight_limit<>(Home& home, Object& object, const ObjectSettings& settings);
template void break_cycles<>(State& holder, Watch* watch) noexcept;
template MemberUse& PoolObject<>::keep_member(State& coroutine);
template std::exception_ptr lateness_of<>(State& work) noexcept;

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
