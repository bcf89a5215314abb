#include "tests/support/record.h"

#include "tests/support/policy.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct key made_key(const char *name, enum key_type type, const char *phrase)
{
	const struct digest seed = digest_of(cursor_of_text(phrase));
	struct key key;

	OK(key_from_seed(name, type, seed.bytes, &key));
	return key;
}

int file_holding(struct cursor bytes)
{
	const int fd = memfd_create("test", MFD_CLOEXEC);

	OK(fd_write_all(fd, bytes));
	return fd;
}

void read_whole(int fd, struct buf *out)
{
	const struct part part = { .fd = fd, .size = lseek(fd, 0, SEEK_END) };

	buf_truncate(out, 0);
	OK(part_load(&part, part.size, out));
}

void replace(struct buf *text, const char *old, const char *new)
{
	const char *start = buf_text(text), *found = strstr(start, old);
	struct buf changed = { 0 };

	cr_assert(found, "no \"%s\" in \"%s\"", old, start);
	buf_addf(&changed, "%.*s%s%s", (int)(found - start), start, new, found + strlen(old));
	buf_fini(text);
	*text = changed;
}

struct sample sample_empty(void)
{
	struct sample sample = { .key = made_key("signer.test", KEY_SIGNER, "log") };

	sample.trust.signers[0] = made_key("other.test", KEY_SIGNER, "other").public;
	sample.trust.signers[1] = sample.key.public;
	sample.trust.signer_count = 2;
	sample.trust.quorum = 1;
	return sample;
}

void sample_fini(struct sample *sample)
{
	for (size_t i = 0; i < MEMBER_COUNT; i++)
		buf_fini(&sample->members[i]);
}

void sample_add_line(struct sample *sample, const char *line)
{
	const struct digest leaf = merkle_leaf(cursor_of_text(line));

	if (sample->tree.size == 0)
		sample->first_leaf = leaf;
	merkle_add(&sample->tree, &leaf);
	buf_addf(&sample->members[MEMBER_EVENTS], "%s\n", line);
}

void sample_add(struct sample *sample, const char *type, const char *fields)
{
	AUTO_BUF struct buf line = { 0 };

	buf_addf(&line,
		 "{\"v\":1,\"seq\":%u,\"ts\":\"2026-01-02T03:04:05.000006Z\",\"run\":\"job\","
		 "\"type\":\"%s\"%s}",
		 (unsigned)sample->tree.size + 1, type, fields);
	sample_add_line(sample, buf_text(&line));
}

static void add_with_digest(struct sample *sample, const char *type, const char *fields,
			    enum member member, const char *content)
{
	const struct digest digest = digest_of(cursor_of_text(content));
	char hex[DIGEST_HEX_SIZE], all[512];

	digest_format(&digest, hex);
	(void)snprintf(all, sizeof all, "%s:\"%s\"", fields, hex);
	buf_add_text(&sample->members[member], content);
	sample_add(sample, type, all);
}

void sample_start(struct sample *sample)
{
	add_with_digest(sample, "run.start",
			",\"wall\":\"net\",\"enforced\":true,\"off\":[\"files\",\"capture\"],"
			"\"isolation\":\"same-user\",\"uid\":1000,\"policy_sha256\"",
			MEMBER_POLICY, "version = 1\n");
}

struct sample sample_started(void)
{
	struct sample sample = sample_empty();

	sample_start(&sample);
	return sample;
}

void sample_sign(struct sample *sample)
{
	const struct tree_head head = merkle_head(&sample->tree);
	AUTO_BUF struct buf origin = { 0 };

	audit_add_origin(sample->key.public.name, &sample->first_leaf, &origin);
	OK(key_sign_checkpoint(&sample->key, buf_view(&origin), &head,
			       &sample->members[MEMBER_CHECKPOINTS]));
}

void sample_seal(struct sample *sample)
{
	struct buf *file = &sample->members[MEMBER_PROOF];
	AUTO_BUF struct buf entry = { 0 };
	struct proof proof;

	sample_add(sample, "run.sealed", ",\"isolation\":\"separate-user\"");
	sample_sign(sample);

	const struct tree_head run = merkle_head(&sample->tree);

	audit_add_log_entry(sample->key.public.name, &sample->first_leaf, &run, &entry);

	const struct digest leaves[] = { merkle_leaf(cursor_of_text("before")),
					 merkle_leaf(buf_view(&entry)),
					 merkle_leaf(cursor_of_text("after")) };
	const struct tree_head log = { COUNT_OF(leaves), merkle_root_of(leaves, COUNT_OF(leaves)) };

	merkle_prove_inclusion(leaves, log.size, 1, &proof);
	buf_add_text(file, "c2sp.org/tlog-proof@v1\nindex 1\n");
	proof_write(&proof, file);
	OK(key_sign_checkpoint(&sample->key, cursor_of_text(sample->key.public.name), &log, file));
}

struct sample sample_whole(void)
{
	struct sample sample = sample_started();

	sample_add(&sample, "connection.attempt", ",\"host\":\"a.test\"");
	sample_add(&sample, "connection.attempt", ",\"host\":\"b.test\"");
	sample_sign(&sample);
	add_with_digest(&sample, "file.patch", ",\"sha256\"", MEMBER_PATCH, "+a line\n");
	sample_add(&sample, "run.end", ",\"code\":120");
	sample_seal(&sample);
	return sample;
}

struct bundle sample_bundle(const struct sample *sample)
{
	struct bundle bundle = { 0 };

	for (size_t i = 0; i < MEMBER_COUNT; i++)
		if (sample->members[i].len > 0)
			bundle.parts[i] = part_of_bytes(buf_view(&sample->members[i]));
	return bundle;
}

struct findings sample_verify(const struct sample *sample)
{
	const struct bundle bundle = sample_bundle(sample);
	struct findings findings;

	verify_bundle(&bundle, &sample->trust, &findings);
	return findings;
}

struct policy *policy_of(const char *settings)
{
	AUTO_BUF struct buf file = { 0 };

	buf_addf(&file, "version = 1\n%s", settings);
	return make_policy(POLICY_GUARDED, buf_text(&file), "");
}
