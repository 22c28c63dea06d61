// The library's version, for preprocessor checks. The build reads it from here.
#pragma once

#define ACTIVO_VERSION_MAJOR 0
#define ACTIVO_VERSION_MINOR 3
#define ACTIVO_VERSION_PATCH 0
