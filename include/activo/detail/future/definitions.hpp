// All the code that future_code.hpp declares. Under ACTIVO_SEPARATE_COMPILATION, only
// <activo/src.hpp> includes this.
#pragma once

#include "activo/detail/base/block_refill.hpp"
#include "activo/detail/future/cancel.hpp"
#include "activo/detail/future/ending.hpp"
#include "activo/detail/future/forwarding.hpp"
#include "activo/detail/future/wait.hpp"
