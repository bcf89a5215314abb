/* postern-inspect: the doors of a run with secrets or --inspect. */
#include "doors/doors.h"

int main(void)
{
	return doors_main(&secrets_inspector);
}
