/* /etc/hosts and /etc/resolv.conf. The helpers can open no file, so the supervisor follows them. */
#pragma once

#include "base/buf.h"
#include "wire/resolv_conf.h"

#include <sys/stat.h>

struct job;

struct name_file {
	struct stat status;
	bool covered; /* the job's own copy still lies over it */
	bool complained;
};

struct name_files {
	struct name_file hosts, resolv_conf;
	struct stat folder;
	struct buf own_hosts; /* the lines of this machine's own names, and of names with no dot */
	struct buf job_hosts; /* the job's /etc/hosts */
	struct search_list search;
};

/* Before the path reads them for itself, so that no change falls in between. */
MUST_USE err_t name_files_read(struct name_files *files, struct why *why);
/* Each queues a message. */
void name_files_tell_signer(struct job *job);
void name_files_tell_doors(struct job *job);
/* Passes a change on to the helpers. */
void name_files_follow(struct job *job);
void name_files_fini(struct name_files *files);
