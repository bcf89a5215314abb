/* postern-init: PID 1 behind the wall. */
#include "wall/init.h"

int main(void)
{
	init_main();
}
