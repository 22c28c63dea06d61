#include "libraries.hpp"

activo::Future<void> wait_on_own_object(const activo::Proxy<Shared>& object) {
  return object.call([object](Shared&) { object.call(&Shared::number).get(); });
}

activo::Future<bool> wait_for_cancel(const activo::Proxy<Shared>& object) {
  return object.call([](Shared&) {
    while (!activo::this_call::cancellation_requested()) std::this_thread::yield();
    return true;
  });
}

activo::Future<activo::Proxy<Shared>> ask_for_self(const activo::Proxy<Shared>& object) {
  return object.call([](Shared&) { return activo::this_call::self<Shared>(); });
}

std::unique_ptr<activo::Scheduler> make_second_simulation() {
  return std::make_unique<activo::Scheduler>(activo::simulated);
}

ErrorTypes second_error_types() { return error_types(); }
