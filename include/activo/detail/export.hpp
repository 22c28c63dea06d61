// How activo's names appear to the linker. Every header includes this one before it declares any.
#pragma once

#include "activo/version.hpp"

#if !defined(__cpp_exceptions) && !defined(_CPPUNWIND)
// Unlike #error, a missing file stops the compiler, so no errors follow this one.
#include <activo: the library needs exceptions, so compile without -fno-exceptions>
#endif

// Each release has an inline namespace of its own, such as v0_3_0, so that plugins which were built
// with different releases can be loaded into one process.
#define ACTIVO_DETAIL_JOIN(major, minor, patch) v##major##_##minor##_##patch
#define ACTIVO_DETAIL_NAME(major, minor, patch) ACTIVO_DETAIL_JOIN(major, minor, patch)
#define ACTIVO_DETAIL_RELEASE \
  ACTIVO_DETAIL_NAME(ACTIVO_VERSION_MAJOR, ACTIVO_VERSION_MINOR, ACTIVO_VERSION_PATCH)
#define ACTIVO_DETAIL_QUOTE(word) #word
#define ACTIVO_DETAIL_TEXT(macro) ACTIVO_DETAIL_QUOTE(macro)

// COMPILED marks a function that <activo/src.hpp> alone defines under separate compilation.
#ifdef ACTIVO_SEPARATE_COMPILATION
#define ACTIVO_DETAIL_COMPILED
#else
#define ACTIVO_DETAIL_COMPILED inline
#endif

// SHARED marks what should exist once in a process, even where shared libraries hide their symbols.
// In a class template, mark the class: under -fvisibility-inlines-hidden, g++ ignores the mark on a
// member.
// UNSHARED marks what each shared library must have for itself.
#if defined(__GNUC__) && !defined(_WIN32)
#define ACTIVO_DETAIL_SHARED __attribute__((visibility("default")))
#define ACTIVO_DETAIL_UNSHARED __attribute__((visibility("hidden")))
#else
#define ACTIVO_DETAIL_SHARED
#define ACTIVO_DETAIL_UNSHARED
#endif

// ON_USE makes a class or a function a template with no real parameter. The compiler then only
// parses it, unless the file uses it. It would otherwise instantiate all that the code refers to,
// and optimise each override of any virtual function that the file calls.
#define ACTIVO_DETAIL_ON_USE template <class Unused = void>
