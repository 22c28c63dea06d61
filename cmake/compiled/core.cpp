#include <activo/src.hpp>
