// Uses every public name that 0.3.0 adds to the core, and the rules that it changes, as its
// documentation describes them.
#include <activo/activo.hpp>

#include "core/changed_rules.hpp"
#include "core/in_flight.hpp"
#include "core/looking.hpp"

int main() {
  released::v0_3::check_calls_in_flight();
  released::v0_3::check_looking();
  released::v0_3::check_changed_rules();
}
