#include "job/name_files.h"

#include "base/fd.h"
#include "base/say.h"
#include "doors/protocol.h"
#include "job/supervisor.h"
#include "path/protocol.h"
#include "policy/floor.h"
#include "wire/hosts_file.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define HOSTS "/etc/hosts"
#define RESOLV_CONF "/etc/resolv.conf"
#define LOCALHOST "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"

/* A file that blocks advertisers has far more, which are then judged like any other name. */
enum { MAX_OWN_HOSTS_BYTES = 16 << 10, MAX_RESOLV_CONF_BYTES = 1 << 20 };

struct sifting {
	char machine[HOST_NAME_MAX + 1];
	struct buf machine_lines, other_lines;
};

static bool is_loopback(struct cursor text)
{
	struct address address;

	return address_parse(text, &address) == ERR_NONE &&
	       floor_is_loopback(floor_of_address(&address));
}

/* Outside, the machine's name may have the address of an interface, which the job lacks. */
static void sift_line(struct cursor address, struct cursor names, void *context)
{
	struct sifting *sifting = context;

	if (hosts_file_lists(names, sifting->machine)) {
		if (!is_loopback(address))
			address = cursor_of_text("127.0.1.1");
		if (sifting->machine_lines.len + names.left < MAX_OWN_HOSTS_BYTES)
			buf_addf(&sifting->machine_lines, "%.*s %.*s\n", CURSOR_ARGS(address),
				 CURSOR_ARGS(names));
	} else if (sifting->other_lines.len + address.left + names.left < MAX_OWN_HOSTS_BYTES &&
		   (hosts_file_has_short_name(names) || is_loopback(address))) {
		buf_addf(&sifting->other_lines, "%.*s %.*s\n", CURSOR_ARGS(address),
			 CURSOR_ARGS(names));
	}
}

static err_t sift_hosts(struct name_files *files, struct cursor hosts)
{
	struct sifting sifting = { .machine = "" };

	(void)gethostname(sifting.machine, sizeof sifting.machine - 1);
	if (strcmp(sifting.machine, "localhost") == 0)
		*sifting.machine = '\0';
	hosts_file_each(hosts, sift_line, &sifting);
	if (*sifting.machine && sifting.machine_lines.len == 0)
		buf_addf(&sifting.machine_lines, "127.0.1.1 %s\n", sifting.machine);
	buf_fini(&files->job_hosts);
	buf_fini(&files->own_hosts);
	buf_addf(&files->job_hosts, LOCALHOST "%s", buf_text(&sifting.machine_lines));
	buf_addf(&files->own_hosts, "%s%s", buf_text(&files->job_hosts),
		 buf_text(&sifting.other_lines));

	const bool failed = sifting.machine_lines.failed || sifting.other_lines.failed ||
			    files->job_hosts.failed || files->own_hosts.failed;

	buf_fini(&sifting.machine_lines);
	buf_fini(&sifting.other_lines);
	return failed ? ERR_MEMORY : ERR_NONE;
}

static struct stat status_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status : (struct stat){ 0 };
}

/* One that is missing or cannot be read counts as empty, as it does for libc. */
static err_t read_file(const char *path, const struct name_file *file, size_t most, struct buf *out)
{
	if (!S_ISREG(file->status.st_mode) || fd_read_file(AT_FDCWD, path, most, out) == ERR_NONE)
		return ERR_NONE;
	buf_truncate(out, 0);
	return buf_status(out);
}

static err_t read_hosts(struct name_files *files, struct buf *text)
{
	TRY(read_file(HOSTS, &files->hosts, PATH_MAX_HOSTS_BYTES, text));
	return sift_hosts(files, buf_view(text));
}

static err_t read_resolv_conf(struct name_files *files, struct strings *servers)
{
	AUTO_BUF struct buf text = { 0 };

	TRY(read_file(RESOLV_CONF, &files->resolv_conf, MAX_RESOLV_CONF_BYTES, &text));
	strings_fini(&files->search.domains);
	return resolv_conf_read(buf_view(&text), servers, &files->search);
}

static struct name_file first_look(const char *path)
{
	struct stat itself;

	return (struct name_file){ .status = status_of(path),
				   .covered =
					   lstat(path, &itself) == 0 && S_ISREG(itself.st_mode) };
}

err_t name_files_read(struct name_files *files, struct why *why)
{
	AUTO_STRINGS struct strings servers = { 0 };
	AUTO_BUF struct buf hosts = { 0 };

	files->folder = status_of("/etc");
	files->hosts = first_look(HOSTS);
	files->resolv_conf = first_look(RESOLV_CONF);
	if (read_hosts(files, &hosts) != ERR_NONE || read_resolv_conf(files, &servers) != ERR_NONE)
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

/* An exit that resolves names completes them by its own list. */
void name_files_tell_signer(struct job *job)
{
	const struct search_list none = { .ndots = 1 };
	const struct search_list *search = job->policy->path.remote_dns ? &none
					   : job->context.search        ? job->context.search
									: &job->name_files.search;
	struct buf *out = channel_begin(&job->signer.channel, SIGNER_SEARCH);

	buf_add_u8(out, search->ndots);
	strings_put(&search->domains, out);
	channel_end(&job->signer.channel);
}

void name_files_tell_doors(struct job *job)
{
	channel_put(&job->doors, DOORS_HOSTS, buf_view(&job->name_files.own_hosts));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * Whoever writes these files chooses where allowed names lead. A guard's job has the user's rights
 * to them, but for the copies that cover them; and Linux drops a cover when its file is replaced.
 */
static bool job_could_write(const struct job *job, const char *path, const struct name_file *file)
{
	const struct stat folder = status_of("/etc");

	if (job->policy->wall == WALL_NONE || wall_is_box(job->policy->wall) ||
	    (file->covered && is_same_file(&folder, &job->name_files.folder)))
		return false;
	return file->status.st_uid == geteuid() || folder.st_uid == geteuid() ||
	       access(path, W_OK) == 0 || access("/etc", W_OK) == 0;
}

static bool has_changed(const struct job *job, const char *path, struct name_file *file)
{
	const struct stat before = file->status;
	const struct stat *now = &file->status;

	file->status = status_of(path);
	if (is_same_file(&before, now) && before.st_size == now->st_size &&
	    before.st_ctim.tv_sec == now->st_ctim.tv_sec &&
	    before.st_ctim.tv_nsec == now->st_ctim.tv_nsec)
		return false;

	const bool is_trusted = !job_could_write(job, path, file);

	file->covered &= is_same_file(&before, now);
	if (!is_trusted && !file->complained && !job->request->json)
		say("%s has changed, but this job could have written it, so the change is not "
		    "followed; start the job again, or use `postern box`",
		    path);
	file->complained |= !is_trusted;
	return is_trusted;
}

static err_t follow_hosts(struct job *job)
{
	AUTO_BUF struct buf text = { 0 };

	TRY(read_hosts(&job->name_files, &text));
	channel_put(&job->path, PATH_HOSTS, buf_view(&text));
	return ERR_NONE;
}

static err_t follow_resolv_conf(struct job *job)
{
	AUTO_STRINGS struct strings servers = { 0 };

	TRY(read_resolv_conf(&job->name_files, &servers));
	strings_put(&servers, channel_begin(&job->path, PATH_SERVERS));
	channel_end(&job->path);
	return ERR_NONE;
}

/* The path first, so that the signer and the doors do not learn an old answer anew. */
void name_files_follow(struct job *job)
{
	struct name_files *files = &job->name_files;
	const bool hosts = has_changed(job, HOSTS, &files->hosts);
	const bool resolv_conf = has_changed(job, RESOLV_CONF, &files->resolv_conf);

	if ((!hosts && !resolv_conf) || job->context.stopping)
		return;
	if ((hosts && follow_hosts(job)) || (resolv_conf && follow_resolv_conf(job))) {
		job_stop(job, EXIT_BROKEN, "out of memory");
		return;
	}
	job_send(job, &job->path, NULL, 0);
	name_files_tell_doors(job);
	job_send(job, &job->doors, NULL, 0);
	name_files_tell_signer(job);
	journal_event(job, "dns.reload", &(struct buf){ 0 });
}

void name_files_fini(struct name_files *files)
{
	buf_fini(&files->own_hosts);
	buf_fini(&files->job_hosts);
	strings_fini(&files->search.domains);
}
