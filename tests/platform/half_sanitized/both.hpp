// One file of this program is built with AddressSanitizer, and one without. Each uses the same
// types of message, so the linker keeps one file's code for both.
#pragma once

#include <activo/activo.hpp>

inline long next(long& count) { return ++count; }

activo::Future<long> call_without(const activo::Proxy<long>& counter);
void drop_without(activo::Future<long>& future);
