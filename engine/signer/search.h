/* The resolver's search list. Each full name is judged before it is looked up. */
#pragma once

#include "signer/judge.h"
#include "wire/resolv_conf.h"

/* How far one name has got. */
struct search {
	struct host asked;
	size_t tried;   /* of the domains */
	bool is_absent; /* the name as it was asked was looked up, and does not exist */
};

/* Takes the body of SIGNER_SEARCH. Domains that are no names are left out. */
MUST_USE err_t search_list_take(struct search_list *list, struct cursor body);

/* The next full name that could be allowed, on that port or, with 0, on any. */
bool search_next(const struct search_list *list, struct judge *judge, uint16_t port,
		 struct search *search, struct host *out);
/* The first full name of a name with no dot, which is what a denial is about. */
bool search_first(const struct search_list *list, const struct search *search, struct host *out);
