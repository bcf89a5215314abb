/* Runs a target on each file named. Built with AFL++ and given none, it is a persistent target. */
#include "base/fd.h"
#include "fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

enum { MAX_INPUT_BYTES = 1 << 20, HANG_SECONDS = 10, RUNS_PER_PROCESS = 20000 };

/* In a block of its own, a read of one byte too many is one that ASan sees. */
static void run_exactly(struct cursor input)
{
	uint8_t *copy = malloc(input.left);

	REQUIRE(copy != NULL);
	memcpy(copy, input.at, input.left);
	fuzz_one(cursor_of(copy, input.left));
	free(copy);
}

static void replay(const char *path)
{
	/* Processor time, so that a busy machine does not look like a hang. */
	const struct itimerval limit = { .it_value.tv_sec = HANG_SECONDS };
	AUTO_BUF struct buf input = { 0 };

	(void)fprintf(stderr, "replaying %s\n", path);
	REQUIRE(fd_read_file(AT_FDCWD, path, MAX_INPUT_BYTES, &input) == ERR_NONE);
	REQUIRE(setitimer(ITIMER_PROF, &limit, NULL) == 0);
	run_exactly(buf_view(&input));
}

#ifdef __AFL_FUZZ_TESTCASE_LEN
__AFL_FUZZ_INIT()

static int serve_fuzzer(void)
{
	__AFL_INIT();

	const uint8_t *bytes = __AFL_FUZZ_TESTCASE_BUF;

	while (__AFL_LOOP(RUNS_PER_PROCESS))
		run_exactly(cursor_of(bytes, __AFL_FUZZ_TESTCASE_LEN));
	return EXIT_SUCCESS;
}
#else
static int serve_fuzzer(void)
{
	(void)fputs("name the files to replay\n", stderr);
	return EXIT_FAILURE;
}
#endif

int main(int argc, char **argv)
{
	if (argc < 2)
		return serve_fuzzer();
	for (int i = 1; i < argc; i++)
		replay(argv[i]);
	return EXIT_SUCCESS;
}
