#include "both.hpp"

activo::Future<long> call_without(const activo::Proxy<long>& counter) { return counter.call(next); }

void drop_without(activo::Future<long>& future) { future = {}; }
