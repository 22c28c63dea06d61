// What the checks of the core take over from those of 0.2.0.
#pragma once

#include "../../0.2.0/core/shortcuts.hpp"

namespace released::v0_3 {

using activo::Future, activo::ObjectOptions, activo::Priority, activo::Promise, activo::Proxy;
using activo::Shutdown, activo::with;
using v0_2::has_succeeded, v0_2::is_cancelled, v0_2::Simulation;

}  // namespace released::v0_3
