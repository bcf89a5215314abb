/* What the supervisor and postern-mediator say to each other. */
#pragma once

enum mediator_message {
	MEDIATOR_SERVE,   /* beside it: the filter's listener, then a pidfd of init */
	MEDIATOR_READY,   /* it is confined */
	MEDIATOR_FAILED,  /* a string */
	MEDIATOR_REFUSED, /* a byte: the row of wall/refusals.c */
};
