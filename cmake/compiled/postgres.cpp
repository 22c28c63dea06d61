#include <activo/mq/postgres_broker.hpp>
// The definitions of what it declares.
#include <activo/mq/detail/src/postgres.hpp>
