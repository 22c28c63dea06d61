#include <string>

#include <activo/activo.hpp>

#include "relay.hpp"

int main() {
  activo::Scheduler scheduler;
  const auto text = activo::make_active<std::string>(scheduler, "hello");
  return text.call(relay).get() == "hello" ? 0 : 1;
}
