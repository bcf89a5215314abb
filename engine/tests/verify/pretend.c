#include "tests/support/pretend_calls.h"
