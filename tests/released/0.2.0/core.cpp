// Uses every public name that 0.2.0 adds to the core, as its documentation describes it.
#include <activo/activo.hpp>
#include <activo/fair_share.hpp>

#include "core/chains.hpp"
#include "core/lifetimes.hpp"
#include "core/load.hpp"
#include "core/order.hpp"
#include "core/timing.hpp"

int main() {
  released::v0_2::check_lifetimes();
  released::v0_2::check_chains();
  released::v0_2::check_timing();
  released::v0_2::check_order();
  released::v0_2::check_load();
}
