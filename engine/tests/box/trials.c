#include "tests/support/trial/rig.h"
