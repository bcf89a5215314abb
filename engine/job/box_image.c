/* A box whose system is an image rather than the host's. */
#include "job/box_parts.h"

const struct image *box_image(const struct box *box)
{
	return *box->image.root ? &box->image : NULL;
}

err_t box_open_image(struct box *box, struct why *why)
{
	const struct policy *policy = box->plan.policy;

	if (!*policy->box.image)
		return ERR_NONE;
	if (policy->wall != WALL_VM)
		return FAIL(why, ERR_REFUSED, "--image needs --wall vm");
	return image_open(box->state, policy->box.image, why, &box->image);
}
