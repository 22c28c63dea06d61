// Marks what must exist once in a process, even where shared libraries hide their symbols.
#pragma once

#if defined(__GNUC__) && !defined(_WIN32)
#define ACTIVO_DETAIL_SHARED __attribute__((visibility("default")))
#else
#define ACTIVO_DETAIL_SHARED
#endif
