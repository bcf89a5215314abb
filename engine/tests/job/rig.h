/* A running job's supervisor, with the test in place of each helper, the wall and a part. */
#pragma once

#include "job/supervisor.h"
#include "tests/support/trial/kit.h"

#define NUMBER(low) "\0\0\0" low
#define TICKET(low) NUMBER("\0") NUMBER(low)
#define LOST(how) "stop 124 " how ", so the record cannot be kept"

extern struct policy policy;
extern struct job_request request;
extern struct job job;
extern struct wall_ops wall;
extern const struct job_part part; /* its hooks take notes */
/* The helpers' ends. */
extern struct channel init, doors, path, signer;

void begin(void);
/* The notes so far, all that the helpers have been sent, and why the job was stopped. */
const char *outcome(void);

/* For trial_stand_in: a signer that confirms whatever it is asked to. */
bool confirms(struct call *call);
/* The same: nothing can be sent, and each wait is noted and takes all of its time. */
bool stalls(struct call *call);
