/*
 * Criterion starts a process for each test, in which libgit2, its library for diffs, has Mbed TLS
 * parse every root certificate of the system. That costs more than most tests, and nothing uses it.
 */
int mbedtls_x509_crt_parse_file(void *chain, const char *path);

int mbedtls_x509_crt_parse_file(void *chain, const char *path)
{
	(void)chain;
	(void)path;
	return 0;
}
