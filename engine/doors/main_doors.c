/* postern-doors: the doors of a run that inspects nothing. */
#include "doors/doors.h"

int main(void)
{
	return doors_main(NULL);
}
