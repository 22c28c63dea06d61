// The headers must compile after those of Windows, Qt and X11. Here their worst macros stand in for
// them, and ./run portability includes the real ones first.
#ifndef REAL_MACROS
// NOLINTBEGIN
// The standard library has its own ways around these two, so it comes first.
#include <algorithm>
#include <any>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <functional>
#include <future>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <ostream>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>
#define min(a, b) (a < b ? a : b)
#define max(a, b) (a > b ? a : b)
#define near
#define far
#define small char
#define interface struct
#define ERROR 0
#define DELETE 0
#define Yield()
#define GetObject GetObjectA
#define signals public
#define slots
#define emit
#define foreach for
#define forever for (;;)
#define Always 2
#define Above 0
#define Below 1
#define Bool int
#define None 0L
#define Status int
#define Success 0
#define True 1
#define False 0
// NOLINTEND
#endif

#include <activo/activo.hpp>
#include <activo/mq/conformance.hpp>
#include <activo/mq/mq.hpp>
#include <activo/trace.hpp>
#ifdef WITH_DATABASES
#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>
#endif
#ifdef __cpp_impl_coroutine
#include <activo/coroutine.hpp>
#endif
