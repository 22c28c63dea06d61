// Two shared libraries with hidden symbols, each of which has its own copy of activo's code.
#pragma once

#include <memory>

#include <activo/activo.hpp>

#pragma GCC visibility push(default)
struct Shared {
  int number = 0;
};

// The first library.
activo::Proxy<Shared> make_shared_object();
std::unique_ptr<activo::Scheduler> make_first_simulation();
// The second.
std::unique_ptr<activo::Scheduler> make_second_simulation();
activo::Future<void> wait_on_own_object(const activo::Proxy<Shared>& object);
activo::Future<bool> wait_for_cancel(const activo::Proxy<Shared>& object);
activo::Future<activo::Proxy<Shared>> ask_for_self(const activo::Proxy<Shared>& object);
#pragma GCC visibility pop
