/* Errors that must be handled, and the sentence that explains one to the user. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
	ERR_NONE,
	ERR_SHORT,   /* more input is needed, or the call would block */
	ERR_SYNTAX,  /* the input is malformed */
	ERR_LIMIT,   /* a stated size, count or wait was passed */
	ERR_MEMORY,  /* an allocation failed */
	ERR_SYS,     /* a system call failed; errno says why */
	ERR_REFUSED, /* well formed, but not permitted */
	ERR_CLOSED,  /* the other end has gone */
} err_t;

#define MUST_USE __attribute__((warn_unused_result))
/* For a parameter that a callback's type requires. */
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define TRY(call)                              \
	do {                                   \
		const err_t try_err_ = (call); \
		if (try_err_ != ERR_NONE)      \
			return try_err_;       \
	} while (0)

/* A broken invariant aborts, in releases too. */
#define REQUIRE(condition) ((condition) ? (void)0 : err_abort(__FILE__, __LINE__, #condition))
_Noreturn void err_abort(const char *file, int line, const char *condition);

/* The cause and the remedy, set once where the context is known. Longer text is cut. */
struct why {
	char text[1024];
};

/* The arguments may include why->text itself. errno is kept. */
void why_format(struct why *why, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same, followed by ": " and the text of errno. */
void why_format_errno(struct why *why, const char *format, ...) PRINTF_LIKE(2, 3);

/* For `return FAIL(why, ERR_SYNTAX, "line %u: ...", line)`. */
#define FAIL(why, err, ...) (why_format((why), __VA_ARGS__), (err_t)(err))
#define FAIL_SYS(why, ...) (why_format_errno((why), __VA_ARGS__), (err_t)ERR_SYS)
#define FAIL_MEMORY(why) FAIL((why), ERR_MEMORY, "out of memory")
