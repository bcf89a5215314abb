/* For trials of the supervisor and its features: stand-ins take notes, and a test reads them. */
#pragma once

#include "base/channel.h"
#include "base/strings.h"
#include "tests/support/trial/machine.h"

#include <sys/param.h>

/* In place of a function of another file's, which engine/trial_tests.mk must list. */
#define STAND_IN(result, name, ...)        \
	result __wrap_##name(__VA_ARGS__); \
	result __wrap_##name(__VA_ARGS__)

void note(const char *format, ...) PRINTF_LIKE(1, 2);
/* As "key=value ", for each. */
void note_fields(struct cursor fields);
/* All since it was last asked. */
const char *noted(void);
#define CHECK_NOTED(wanted) CHECK_TEXT(noted(), wanted)
#define CHECK_PART(text, part) trial_check_text(text, part, false, __FILE__, __LINE__)
/* It gives that error, and `cause` has those words. */
#define REFUSES(work, err, part) (CHECK(WATCHED(work) == (err)), CHECK_SAID(part))

/* Fails each allocation of `work` in turn, in this process. It must fail just when one does. */
void check_each_allocation(err_t (*work)(void));

/* Each of these results lasts for the next three calls. */
const char *text_for(const char *format, ...) PRINTF_LIKE(1, 2);
const char *run_of(const char *text, size_t count);
const char *joined(const struct strings *list);

/* Sends standard error to a file. The second gives what has come since it was last asked. */
void overhear(void);
const char *overheard(void);

void channels_join(struct channel *one, struct channel *other);
void channel_say(struct channel *from, uint8_t type, const char *bytes, size_t len);
#define CHANNEL_SAY(from, type, bytes) channel_say(from, type, bytes, sizeof(bytes) - 1)
