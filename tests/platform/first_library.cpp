#include "libraries.hpp"

activo::Proxy<Shared> make_shared_object() {
  static activo::Scheduler scheduler{2};
  return activo::make_active<Shared>(scheduler);
}

std::unique_ptr<activo::Scheduler> make_first_simulation() {
  return std::make_unique<activo::Scheduler>(activo::simulated);
}

ErrorTypes first_error_types() { return error_types(); }
