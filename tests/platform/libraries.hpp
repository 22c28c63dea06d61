// Two shared libraries with hidden symbols, each of which has its own copy of activo's code.
#pragma once

#include <array>
#include <memory>
#include <typeinfo>

#include <activo/activo.hpp>
#include <activo/mq/detail/client/receiver.hpp>

// What a store of one library may throw to a queue or a processor of another.
using ErrorTypes = std::array<const std::type_info*, 3>;
inline ErrorTypes error_types() {
  namespace own = activo::mq::detail;
  return {&typeid(own::InOpenTransaction), &typeid(own::GoneWithoutCommit),
          &typeid(own::StoreBusy)};
}

#pragma GCC visibility push(default)
struct Shared {
  int number = 0;
};

// The first library.
activo::Proxy<Shared> make_shared_object();
std::unique_ptr<activo::Scheduler> make_first_simulation();
ErrorTypes first_error_types();
// The second.
std::unique_ptr<activo::Scheduler> make_second_simulation();
ErrorTypes second_error_types();
activo::Future<void> wait_on_own_object(const activo::Proxy<Shared>& object);
activo::Future<bool> wait_for_cancel(const activo::Proxy<Shared>& object);
activo::Future<activo::Proxy<Shared>> ask_for_self(const activo::Proxy<Shared>& object);
#pragma GCC visibility pop
