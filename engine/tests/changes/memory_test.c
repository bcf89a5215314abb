#include "changes/patch.h"
#include "tests/support/bytes.h"
#include "tests/support/scarce_memory.h"

static err_t read_patch(void)
{
	AUTO_PATCH struct patch patch = { 0 };
	struct why why;

	return patch_read(BYTES("diff --git a/f b/f\nold mode 100644\nnew mode 100755\n"), &why,
			  &patch);
}

Test(patch_memory, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(read_patch);
}
