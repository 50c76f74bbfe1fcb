#include "gudermannian.h"

#include <math.h>

double gudermannian(double x) { return atan(sinh(x)); }
