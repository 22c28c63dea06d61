#include "libraries.hpp"

activo::Proxy<Shared> make_shared_object() {
  static activo::Scheduler scheduler{2};
  return activo::make_active<Shared>(scheduler);
}
