/* postern-path: the path process for direct connections and proxies. */
#include "path/process.h"

int main(void)
{
	path_serve(NULL);
}
