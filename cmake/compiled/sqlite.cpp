#include <activo/mq/sqlite_broker.hpp>
// The definitions of what it declares.
#include <activo/mq/detail/src/sqlite.hpp>
