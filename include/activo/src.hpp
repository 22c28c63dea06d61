// The scheduler and the brokers, for a program that defines ACTIVO_SEPARATE_COMPILATION in all its
// files. Include it in exactly one of them, after the header of each database's broker that the
// program uses. A program that links activo::compiled does not include it.
#pragma once

#ifndef ACTIVO_SEPARATE_COMPILATION
#error "activo: define ACTIVO_SEPARATE_COMPILATION in every file to use <activo/src.hpp>"
#endif

#include "activo/mq/memory_broker.hpp"
#include "activo/mq/partitioned_broker.hpp"

// The definitions of what the headers above declare.
#include "activo/mq/detail/src/memory.hpp"
#include "activo/mq/detail/src/partitioned.hpp"
#ifdef ACTIVO_DETAIL_WITH_SQLITE
#include "activo/mq/detail/src/sqlite.hpp"
#endif
#ifdef ACTIVO_DETAIL_WITH_POSTGRES
#include "activo/mq/detail/src/postgres.hpp"
#endif
